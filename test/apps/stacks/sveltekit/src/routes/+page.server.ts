export const load = () => ({ account: 'ann' });
