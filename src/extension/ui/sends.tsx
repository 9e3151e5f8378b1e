/** The popup's lists: what waits, what happened while the user was away, and what was sent lately. */
import { CircleCheck, TriangleAlert, UserRound } from 'lucide-react';
import type { ReactNode } from 'react';
import type { Command, SiteReport, Watch } from '../popup-link.ts';
import { KEEP_DAYS } from '../store.ts';
import { useTask } from './hooks.ts';
import { host } from './host-port.ts';
import { ItemList } from './items.tsx';
import { Button, ConfirmButton, Problem } from './parts.tsx';

export const PAGE_SIZE = 20;

interface Props {
  origin: string;
  report: SiteReport;
}

const messages = (count: number) => (count === 1 ? '1 message' : `${count} messages`);

export function Attention({ origin, report }: Props): ReactNode {
  const { entries, news, earlier, others } = report;
  const [run, problem] = useTask();
  const tell = (command: Command) => run(() => host.run(origin, command));
  const groups = [
    { title: 'May not have arrived', tone: 'tp-warn', Icon: TriangleAlert, state: 'doubt' },
    { title: 'Delivered while you were away', tone: 'tp-good', Icon: CircleCheck, state: 'delivered' },
  ].map((group) => ({ ...group, items: news.filter(({ state }) => state === group.state) }));
  return (
    <>
      <Problem text={problem} />
      {entries.length > 0 && (
        <section className="group" aria-label="Waiting messages">
          <h2>In the outbox</h2>
          <ItemList origin={origin} label="Outbox" items={entries} />
        </section>
      )}
      {groups.map(
        ({ title, tone, Icon, items }) =>
          items.length > 0 && (
            <section key={title} className={`group ${tone} toned`} aria-label={title}>
              <div className="row">
                <h2 className="grow">
                  <Icon size={16} aria-hidden /> {title}
                </h2>
                <Button onClick={() => tell({ t: 'seen', ids: items.map(({ id }) => id) })}>Got it</Button>
              </div>
              <ItemList origin={origin} label={title} items={items} />
            </section>
          ),
      )}
      {earlier.entries + earlier.texts > 0 && (
        <section className="card" aria-label="From an earlier sign-in">
          <h2>
            <UserRound size={16} aria-hidden /> From an earlier sign-in
          </h2>
          <p className="tp-muted">
            {earlier.entries > 0
              ? `${messages(earlier.entries)} from before your sign-in changed, hidden and not sent on. A retry goes as whoever is signed in now.`
              : `The text of ${messages(earlier.texts)} is hidden, since it may be someone else’s.`}
          </p>
          <div className="row">
            {earlier.entries > 0 && (
              <Button onClick={() => tell({ t: 'claim', toSend: true })}>That was me: retry</Button>
            )}
            <Button onClick={() => tell({ t: 'claim', toSend: false })}>That was me: show</Button>
          </div>
        </section>
      )}
      {others > 0 && (
        <p className="tp-muted">Another user has {messages(others)} here, which will wait for them.</p>
      )}
    </>
  );
}

export function Recent(props: Props & { watch: Watch; onWatch(watch: Watch): void }): ReactNode {
  const { origin, report, watch, onWatch } = props;
  const [run, problem] = useTask();
  if (report.recent.length === 0 && !watch.search) return null;
  return (
    <section className="group" aria-label="Recent sends">
      <div className="row">
        <h2 className="grow">Recent sends</h2>
        <input
          type="search"
          aria-label="Search recent sends"
          placeholder="Search"
          value={watch.search}
          onChange={({ target }) => onWatch({ ...watch, search: target.value, limit: PAGE_SIZE })}
        />
      </div>
      {report.recent.length > 0 ? (
        <ItemList origin={origin} label="Recent sends" items={report.recent} />
      ) : (
        <p className="tp-muted">No kept text has those words.</p>
      )}
      {report.hasMore && (
        <Button onClick={() => onWatch({ ...watch, limit: watch.limit + PAGE_SIZE })}>Show older</Button>
      )}
      <div className="row">
        <p className="tp-muted grow">Kept in this browser for {KEEP_DAYS} days.</p>
        <ConfirmButton
          label="Erase all"
          confirm="Really erase all"
          onConfirm={() => run(() => host.run(origin, { t: 'erase-all' }))}
        />
      </div>
      <Problem text={problem} />
    </section>
  );
}
