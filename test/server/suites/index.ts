import { bulkRows } from './bulk-rows.ts';
import { catchUps } from './catch-ups.ts';
import { chatList } from './chat-list.ts';
import { chats } from './chats.ts';
import { fairness } from './fairness.ts';
import { files } from './files.ts';
import { idempotency } from './idempotency.ts';
import { privacy } from './privacy.ts';
import { riders } from './riders.ts';
import { sending } from './sending.ts';
import { streaming } from './streaming.ts';
import { streams } from './streams.ts';
import { upgrade } from './upgrade.ts';
import { waiting } from './waiting.ts';

/** What must hold on every database. Each takes a function that opens an empty one. */
export const SUITES = [
  sending,
  streams,
  bulkRows,
  riders,
  catchUps,
  chats,
  chatList,
  streaming,
  idempotency,
  privacy,
  waiting,
  fairness,
  files,
  upgrade,
];
