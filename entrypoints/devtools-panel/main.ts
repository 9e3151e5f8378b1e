import { reloadIfUnheard } from '../../src/extension/devtools/channel.ts';
import { mountPanel } from '../../src/extension/devtools/panel.tsx';

if (!import.meta.env.FIREFOX) reloadIfUnheard();
mountPanel(document.getElementById('root') as HTMLElement);
