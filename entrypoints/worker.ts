import { defineUnlistedScript } from 'wxt/utils/define-unlisted-script';
import { startExtensionWorker } from '../src/extension/worker/start.ts';

export default defineUnlistedScript(startExtensionWorker);
