import { defineUnlistedScript } from 'wxt/utils/define-unlisted-script';
import { startRelay } from '../src/extension/relay/relay.ts';

export default defineUnlistedScript(startRelay);
