/** Wraps a plugin, and adds up the time spent in its own code: not in the transport, nor in the owner. */
export function timed(plugin) {
  let totalMs = 0;
  let since: number | undefined;

  function setRunning(running: boolean) {
    const wasRunning = since !== undefined;
    const time = performance.now();
    if (wasRunning) totalMs += time - since;
    since = running ? time : undefined;
    return wasRunning;
  }
  const running =
    (isRunning: boolean, call) =>
    (...args) => {
      const before = setRunning(isRunning);
      try {
        return call(...args);
      } finally {
        setRunning(before);
      }
    };
  const hostWith = (isRunning: boolean, host) => ({
    ...host,
    outcomes: running(isRunning, host.outcomes),
    updates: running(isRunning, host.updates),
  });
  const linkWith = (isRunning: boolean, link) =>
    Object.assign(link, { send: running(isRunning, link.send.bind(link)) });

  return (owner) => {
    const hooks = plugin(owner);
    return {
      wrapOpen(open) {
        const traced = hooks.wrapOpen((host) => linkWith(false, open(hostWith(true, host))));
        return (host) => linkWith(true, traced(hostWith(false, host)));
      },
      committed: running(true, hooks.committed),
      call: () => totalMs,
    };
  };
}
