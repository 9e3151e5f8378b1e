import { defineUnlistedScript } from 'wxt/utils/define-unlisted-script';
import { installHooks } from '../src/extension/page/install.ts';

export default defineUnlistedScript(installHooks);
