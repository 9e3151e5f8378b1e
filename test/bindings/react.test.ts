// @vitest-environment jsdom
import { mount } from './mount-react.ts';
import { testBindings } from './suite.ts';

testBindings(mount);
