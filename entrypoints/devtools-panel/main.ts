import { mountPanel } from '../../src/extension/devtools/panel.tsx';

mountPanel(document.getElementById('root') as HTMLElement);
