import { createElement as h, StrictMode } from 'react';
import { createRoot, hydrateRoot } from 'react-dom/client';
import { EMPTY } from './state.ts';

export const mounter = (Component) => (target, first, hydrates) => {
  let props = first;
  const page = () => h(StrictMode, null, h(Component, props));
  if (hydrates) target.innerHTML = `<p>${EMPTY}</p>`;
  const root = hydrates ? hydrateRoot(target, page()) : createRoot(target);
  if (!hydrates) root.render(page());
  return {
    update(changes) {
      props = { ...props, ...changes };
      root.render(page());
    },
    unmount: () => root.unmount(),
  };
};
