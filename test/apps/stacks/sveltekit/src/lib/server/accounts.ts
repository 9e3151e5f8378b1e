export const accountOf = (cookie: string | undefined) =>
  cookie?.includes('session=of-ann') ? 'ann' : undefined;
