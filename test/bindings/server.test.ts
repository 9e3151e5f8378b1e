import { createElement } from 'react';
import { renderToString } from 'react-dom/server';
import { render } from 'svelte/server';
import { connect } from 'tabpost';
import { describe, expect, test } from 'vitest';
import { createSSRApp } from 'vue';
import { renderToString as renderVue } from 'vue/server-renderer';
import SvelteProbe from './Probe.svelte';
import ReactProbe from './probe-react.ts';
import VueProbe from './probe-vue.ts';
import { EMPTY, worker } from './state.ts';

describe.for([
  ['React', (props) => renderToString(createElement(ReactProbe, props))],
  ['Vue', (props) => renderVue(createSSRApp(VueProbe, props))],
  ['Svelte', (props) => render(SvelteProbe, { props }).body.replaceAll(/<!--.*?-->/g, '')],
])('%s on the server', ([, markupOf]) => {
  test('useClient gives no client, and the other hooks give their empty state', async () => {
    expect(await markupOf({ account: 'ann', id: 'a' })).toBe(`<p>${EMPTY}</p>`);
  });

  test('what a client holds never reaches the markup', async () => {
    const given = connect({ account: 'ann', worker });
    given.chat('a').send('private');
    given.send('sums', { type: 'add', to: 'a', amount: 1 });
    expect(given.chat('a').messages).toHaveLength(1);
    expect(await markupOf({ given, id: 'a' })).toBe(`<p>${EMPTY.replace('nobody', 'ann')}</p>`);
  });
});
