import { defineBackground } from 'wxt/utils/define-background';
import { startBackground } from '../src/extension/background/background.ts';
import { startHost } from '../src/extension/host/host.ts';

/** Set in wxt.config.ts. */
declare const BACKGROUND_IS_HOST: boolean;

export default defineBackground(() => startBackground(BACKGROUND_IS_HOST ? startHost : undefined));
