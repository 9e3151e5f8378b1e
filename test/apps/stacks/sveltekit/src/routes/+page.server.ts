import type { ServerLoad } from '@sveltejs/kit';

export const load: ServerLoad = ({ cookies }) => {
  cookies.set('session', 'of-ann', { path: '/', secure: false });
  return { account: 'ann' };
};
