// @vitest-environment jsdom
import { describe } from 'vitest';
import Features from './features-react.ts';
import { testChatFeatures } from './features-suite.ts';
import { mounter } from './mount-react.ts';
import Probe from './probe-react.ts';
import { testBindings } from './suite.ts';

describe('in a component', () => testBindings(mounter(Probe)));
testChatFeatures(mounter(Features));
