/**
 * Gives each incoming message to one tab. A listening tab that sees one in the feed makes a claim, with its rank. The
 * best claim gets all that waits. A frozen tab makes none, so it is never chosen.
 */
import { isUpdate } from '../core/feed.ts';
import { isObject, type Json } from '../protocol/json.ts';
import type { Heads, Update } from '../protocol/wire.ts';
import type { PluginHooks, PluginHost } from '../worker/plugins.ts';
import type { ChatUpdate, IncomingMessage } from './protocol.ts';

export const ANNOUNCER = 'announcer';
/** The rank of a tab that has the focus. No other claim can beat it. */
export const FOCUSED = 3;
/** How long a claim waits for those of the other tabs. */
const ROUND_MS = 1000;
/** A message that no tab has claimed by then is never announced. */
const KEEP_MS = 60_000;
/** Allows for the server's clock, where only a message's time tells whether it is backlog. */
const CLOCK_SLACK_MS = 5000;

export interface Announcement<Body = Json> {
  chat: string;
  message: IncomingMessage<Body>;
  /** False for backlog: it was posted while this browser was not connected. */
  live: boolean;
}

interface Connection {
  /** When the link was last ready. */
  since: number;
  /** As the link first found them. A head of 0 is not known. */
  behind?: Heads;
  /** What it has missed since between two requests, which may have been for a moment or for a night. */
  missed: Heads;
}

interface Claim {
  rank: number;
  answer(announcements: Announcement[]): void;
}

export function isIncoming(data: unknown, account: string): data is ChatUpdate & { type: 'chat.message' } {
  return (
    isObject(data) && data.type === 'chat.message' && isObject(data.message) && data.message.from !== account
  );
}

/** Pass it to `startWorker({ plugins: { announcer } })`, and listen with `onIncoming()`. */
export function announcer({ account, tabs }: PluginHost): PluginHooks {
  let waiting: { since: number; announcements: Announcement[] }[] = [];
  const claims = new Map<string, Claim>();
  /** The tabs that let a round pass, which the next one doesn't wait for. */
  let silent = new Set<string>();
  let timer: ReturnType<typeof setTimeout> | undefined;
  let connection: Connection = { since: 0, missed: {} };

  function isLive({ stream, pts }: Update, { sentAt }: IncomingMessage): boolean {
    const { since, behind, missed } = connection;
    if (pts <= (behind?.[stream] ?? 0)) return false;
    const isSure = behind && behind[stream] !== 0 && pts > (missed[stream] ?? 0);
    return isSure || sentAt >= since - CLOCK_SLACK_MS;
  }

  function decide(): void {
    clearTimeout(timer);
    timer = undefined;
    const present = [...claims].filter(([tab]) => tabs.has(tab)).map(([, claim]) => claim);
    const [best] = present.sort((one, other) => other.rank - one.rank);
    best?.answer(waiting.splice(0).flatMap(({ announcements }) => announcements));
    for (const claim of claims.values()) claim.answer([]);
    claims.clear();
  }

  function forgetOld(): void {
    waiting = waiting.filter(({ since }) => Date.now() - since < KEEP_MS);
  }

  return {
    wrapOpen: (open) => (host) => {
      let own: Connection | undefined;
      return open({
        ...host,
        ready(behind) {
          const since = Date.now();
          own = own ? { ...own, since, missed: { ...own.missed, ...behind } } : { since, behind, missed: {} };
          connection = own;
          host.ready(behind);
        },
      });
    },

    committed(_changes, items) {
      const announcements = items.filter(isUpdate).flatMap((update) => {
        const data: unknown = update.data;
        return isIncoming(data, account)
          ? [{ chat: data.chat, message: data.message, live: isLive(update, data.message) }]
          : [];
      });
      if (announcements.length === 0) return;
      if (Date.now() - (waiting[0]?.since ?? Infinity) > 2 * KEEP_MS) forgetOld();
      waiting.push({ since: Date.now(), announcements });
    },

    call(rank, tab) {
      silent.delete(tab);
      forgetOld();
      if (waiting.length === 0) return [];
      return new Promise<Announcement[]>((answer) => {
        claims.get(tab)?.answer([]);
        claims.set(tab, { rank: Number(rank), answer });
        if (rank === FOCUSED || [...tabs].every((each) => claims.has(each) || silent.has(each)))
          return decide();
        timer ??= setTimeout(() => {
          silent = new Set([...tabs].filter((each) => !claims.has(each)));
          decide();
        }, ROUND_MS);
      });
    },
  };
}
