import { mount } from '../../src/extension/ui/parts.tsx';
import { Welcome } from '../../src/extension/ui/welcome.tsx';

mount(<Welcome />);
