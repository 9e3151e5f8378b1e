import { startHost } from '../../src/extension/host/host.ts';
import { background } from '../../src/extension/services.ts';

startHost(background);
