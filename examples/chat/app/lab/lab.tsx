import { X } from 'lucide-react';
import { type ReactNode, useId, useMemo, useState } from 'react';
import { inspect, type Source } from 'tabpost/inspect';
import { EntryList, EventList, FaultControls, StreamList, Theme, useSource } from 'tabpost/inspector';
import { IconButton } from '../icon-button.tsx';
import { useDemoClient } from '../session.ts';
import { EXPERIMENTS } from './experiments.ts';
import { ServerOrder } from './server-order.tsx';
import type { Switches } from './use-switches.ts';

/** Breaks the network on purpose, and shows what tabpost does about it. Closing it undoes every switch. */
export function Lab({ chatId, switches }: { chatId: string; switches: Switches }) {
  const client = useDemoClient();
  const source = useMemo(() => inspect(client, { acrossReloads: true }), [client]);
  const { ordered, iconDelayed, setOrdered, setIconDelayed, setOpen } = switches;
  const [problem, setProblem] = useState<string>();
  const run = (task: Promise<unknown>) =>
    task.then(
      () => setProblem(undefined),
      (error: Error) => setProblem(error.message),
    );

  return (
    <aside className="lab" aria-label="Lab">
      <header className="bar">
        <div className="grow">
          <h2>Lab</h2>
          <small className="line">Break the network and watch. Closing this undoes it.</small>
        </div>
        <IconButton icon={X} label="Close the lab" onClick={() => setOpen(false)} />
      </header>
      <Theme scheme="inherit" className="lab-body">
        <div className="controls">
          <FaultControls source={source} />

          <OfflineSwitch source={source} run={run} />
          <Switch label="Keep order" checked={ordered} onChange={setOrdered} />
          <Switch label="1 s icon delay" checked={iconDelayed} onChange={setIconDelayed} />

          <div className="experiments">
            {EXPERIMENTS.map(({ label, start }) => (
              <button
                key={label}
                type="button"
                className="button"
                onClick={() => run(start(client.chat(chatId, { lazy: true }), ordered))}
              >
                {label}
              </button>
            ))}
          </div>
          {problem && (
            <p className="problem" role="alert">
              {problem}
            </p>
          )}
        </div>
        <Part title="The server's order" className="order">
          <ServerOrder key={chatId} chatId={chatId} />
        </Part>
        <Part title="Outbox" className="outbox">
          <EntryList source={source} />
        </Part>
        <Part title="Streams" className="streams">
          <StreamList source={source} />
        </Part>
        <Part title="Gaps and differences" className="events">
          <EventList source={source} />
        </Part>
      </Theme>
    </aside>
  );
}

function Part({ title, className, children }: { title: string; className: string; children: ReactNode }) {
  const titleId = useId();
  return (
    <section className={className} aria-labelledby={titleId}>
      <h3 id={titleId}>{title}</h3>
      {children}
    </section>
  );
}

function Switch({
  label,
  checked,
  onChange,
}: {
  label: string;
  checked: boolean;
  onChange(on: boolean): void;
}) {
  return (
    <label className="tp-check">
      <input type="checkbox" checked={checked} onChange={(event) => onChange(event.target.checked)} />
      {label}
    </label>
  );
}

function OfflineSwitch({ source, run }: { source: Source; run(task: Promise<unknown>): void }) {
  const { faults } = useSource(source);
  return (
    <Switch
      label="Offline"
      checked={faults.offline}
      onChange={(offline) => run(source.setFaults({ offline }))}
    />
  );
}
