import { Options } from '../../src/extension/ui/options.tsx';
import { mount } from '../../src/extension/ui/parts.tsx';

mount(<Options />);
