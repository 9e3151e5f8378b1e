/** Wraps a driver's object, and the statements that it prepares, so that `beforeUse` runs before each method. */
export function lend<T extends object>(native: T, beforeUse: () => void): T {
  const lent: T = new Proxy(native, {
    get(target, name) {
      const member: unknown = Reflect.get(target, name);
      if (typeof member !== 'function' || name === 'constructor') return member;
      return (...args: unknown[]) => {
        beforeUse();
        const returned = member.apply(target, args);
        if (returned === target) return lent;
        return name === 'prepare' ? lend(returned, beforeUse) : returned;
      };
    },
  });
  return lent;
}
