import { useEffect } from 'react';
import { useDemoClient } from '../session.ts';
import { useTabSwitch } from '../stored.ts';

export type Switches = ReturnType<typeof useSwitches>;

/** The lab's switches that belong to this tab. Like its faults, they outlast a reload and end when it closes. */
export function useSwitches() {
  const client = useDemoClient();
  const [open, setOpen] = useTabSwitch(client.account, 'lab');
  const [unordered, setUnordered] = useTabSwitch(client.account, 'unordered');
  const [iconAtOnce, setIconAtOnce] = useTabSwitch(client.account, 'icon-at-once');

  useEffect(() => {
    if (!iconAtOnce) return;
    const usual = client.pendingDelayMs;
    client.pendingDelayMs = 0;
    return () => {
      client.pendingDelayMs = usual;
    };
  }, [client, iconAtOnce]);

  return {
    open,
    ordered: !unordered,
    iconDelayed: !iconAtOnce,
    setOrdered: (on: boolean) => setUnordered(!on),
    setIconDelayed: (on: boolean) => setIconAtOnce(!on),
    setOpen(next: boolean) {
      setOpen(next);
      setUnordered(false);
      setIconAtOnce(false);
    },
  };
}
