/** Resolves as soon as `test` passes, checking at each notification of `subscribe`. */
export function until(subscribe, test): Promise<void> {
  return new Promise((resolve) => {
    const check = () => {
      if (!test()) return;
      unsubscribe();
      resolve();
    };
    const unsubscribe = subscribe(check);
    check();
  });
}
