/**
 * What a batch knows of its chats, buffered messages included. It lets sends go without any SQL of their own, and stays
 * true because the batch holds these chats' locks.
 */
import { getOrCreate } from '../collections.ts';
import { selectForPairs } from '../sql/database.ts';
import { keyOfTarget } from '../streams/names.ts';
import type { Transaction } from '../types.ts';
import type { Step, Workspace } from '../write/step.ts';
import { chatLock, isChatId, targetsOf } from './ids.ts';

export interface ChatState {
  id: string;
  /** Of the streams that its updates go to. */
  keys: string[];
  lastPosition: number;
  isMember: Map<string, boolean>;
}

const preloaded = new WeakSet<Workspace>();

function stateOf({ cache }: Workspace, chat: string): ChatState | undefined {
  return cache.get(chat) as ChatState | undefined;
}

export function cachedChat({ workspace }: Step, chat: string, account: string): ChatState | undefined {
  const state = stateOf(workspace, chat);
  return state?.isMember.has(account) ? state : undefined;
}

/** A batch's first call loads every chat that its jobs have locked. */
export async function loadChat(step: Step, chat: string, account: string): Promise<ChatState> {
  const cached = cachedChat(step, chat, account);
  if (cached) return cached;
  const { workspace } = step;
  const wanted = preloaded.has(workspace) ? new Map<string, Set<string>>() : lockedChats(workspace);
  preloaded.add(workspace);
  getOrCreate(wanted, chat, () => new Set()).add(account);

  const rows = await selectForPairs<{ id: string; account: string; members: number; last: number | null }>(
    workspace.connection,
    `SELECT a AS id, b AS account,
       (SELECT COUNT(*) FROM tabpost_chat_members WHERE chat = wanted.a AND account = wanted.b) AS members,
       (SELECT MAX(position) FROM tabpost_messages WHERE chat = wanted.a) AS last
     FROM wanted`,
    [...wanted].flatMap(([id, accounts]) => Array.from(accounts, (name): [string, string] => [id, name])),
  );
  for (const { id, last, ...row } of rows) {
    const state = stateOf(workspace, id) ?? {
      id,
      keys: targetsOf(id).map(keyOfTarget),
      lastPosition: last ?? 0,
      isMember: new Map(),
    };
    state.isMember.set(row.account, row.members > 0);
    workspace.cache.set(id, state);
  }
  return stateOf(workspace, chat) as ChatState;
}

/** Must follow every change to a chat's members. */
export function noteMember(tx: Transaction, chat: string, account: string, isMember: boolean): void {
  stateOf((tx as Step).workspace, chat)?.isMember.set(account, isMember);
}

/** Each chat that a job has locked, with those jobs' accounts. */
function lockedChats({ jobs }: Workspace): Map<string, Set<string>> {
  const accountsByLock = new Map<string, Set<string>>();
  for (const { account, locks = [] } of jobs) {
    if (account !== undefined)
      for (const lock of locks) getOrCreate(accountsByLock, lock, () => new Set()).add(account);
  }
  const prefix = chatLock('');
  const chats = new Map<string, Set<string>>();
  for (const [lock, accounts] of accountsByLock) {
    const chat = lock.slice(prefix.length);
    if (lock.startsWith(prefix) && isChatId(chat)) chats.set(chat, accounts);
  }
  return chats;
}
