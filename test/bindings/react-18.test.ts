// @vitest-environment jsdom
import { version } from 'react';
import { describe, expect, test, vi } from 'vitest';
import Features from './features-react.ts';
import { testChatFeatures } from './features-suite.ts';
import { mounter } from './mount-react.ts';
import Probe from './probe-react.ts';
import { testBindings } from './suite.ts';

// The hook redirects what React DOM requires, and the mocks what the source imports.
const require = vi.hoisted(() => {
  const { createRequire, registerHooks } = process.getBuiltinModule('node:module');
  registerHooks({
    resolve: (name, context, next) => next(name.replace(/^react(-dom)?(?=$|\/)/, '$&-18'), context),
  });
  return createRequire(import.meta.filename);
});
vi.mock('react', () => require('react'));
vi.mock('react-dom/client', () => require('react-dom/client'));

test('this is React 18', () => {
  expect([version, require('react-dom').version]).toEqual([
    expect.stringMatching(/^18\./),
    expect.stringMatching(/^18\./),
  ]);
});

describe('in a component', () => testBindings(mounter(Probe)));
testChatFeatures(mounter(Features));
