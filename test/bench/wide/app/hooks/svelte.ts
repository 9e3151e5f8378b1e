import { mount as mountComponent } from 'svelte';
import Page from './Page.svelte';

export const mount = (target, props) => mountComponent(Page, { target, props });
