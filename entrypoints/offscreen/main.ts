import { startOffscreenHost } from '../../src/extension/host/offscreen.ts';

startOffscreenHost();
