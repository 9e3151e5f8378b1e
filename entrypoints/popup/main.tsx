import { mountPopup } from '../../src/extension/ui/popup.tsx';

void mountPopup();
