import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { WebSocket } from 'ws';
import { FrameJoiner, splitFrame } from '../../../src/protocol/parts.ts';

const TEXT = 'The quick brown fox jumps over the lazy dog. '.repeat(5).slice(0, 200);
const CONNECTS_AT_ONCE = 200;

export const median = (values: number[]) => values.toSorted((a, b) => a - b)[values.length >> 1];

export const range = (length: number) => Array.from({ length }, (_, index) => index);

/** Runs `work` against a fresh server. `execArgv` is inherited, so `--cpu-prof` profiles the server too. */
export async function withHost(settings, work, script = new URL('./host.ts', import.meta.url)) {
  const dir = mkdtempSync(join(tmpdir(), 'tabpost-bench-'));
  const child = fork(fileURLToPath(script), [JSON.stringify({ ...settings, dir })], {
    execArgv: [...process.execArgv, '--expose-gc', '--disable-warning=ExperimentalWarning'],
  });
  const exited = once(child, 'exit');
  const died = exited.then(([code]) =>
    Promise.reject(new Error(`The ${settings.kind} server exited with ${code}.`)),
  );
  const reply = async () => (await once(child, 'message'))[0];
  const ask = (name) => {
    child.send(name);
    return reply();
  };
  try {
    return await Promise.race([reply().then((port) => work({ port, ask })), died]);
  } finally {
    if (child.connected) child.disconnect();
    await exited;
    rmSync(dir, { recursive: true });
  }
}

export function newSend(chat: string, after?: string) {
  const id = randomUUID();
  return {
    randomId: id.slice(0, 8) + id.slice(-8),
    lane: chat,
    payload: { type: 'chat.send', chat, body: { text: TEXT } },
    after,
  };
}

/** Resolves after the welcome. Set `onFrame` to hear the rest. */
export async function openSocket(port: number, account: string) {
  const socket = new WebSocket(`ws://127.0.0.1:${port}/sync`);
  const joiner = new FrameJoiner(Number.POSITIVE_INFINITY);
  const client = {
    onFrame(_frame) {},
    post(frame) {
      for (const part of splitFrame(JSON.stringify(frame))) socket.send(part);
    },
    /** Resolves to the first frame after this one that `isLast` accepts. */
    request(frame, isLast) {
      return new Promise((resolve) => {
        client.onFrame = (answer) => isLast(answer) && resolve(answer);
        client.post(frame);
      });
    },
    close: () => socket.terminate(),
  };
  socket.on('message', (data) => {
    const text = joiner.push(String(data));
    const frame = text && JSON.parse(text);
    if (frame?.error) throw new Error(frame.error.message);
    if (frame) client.onFrame(frame);
  });
  await once(socket, 'open');
  const hello = {
    t: 'hello',
    version: 1,
    account,
    token: account,
    device: randomUUID(),
    epoch: 1,
    cursors: {},
  };
  await client.request(hello, ({ t }) => t === 'welcome');
  return client;
}

export async function openMany(count: number, open: (n: number) => Promise<unknown>) {
  const opened = [];
  while (opened.length < count) {
    const next = range(Math.min(CONNECTS_AT_ONCE, count - opened.length)).map((n) => open(opened.length + n));
    opened.push(...(await Promise.all(next)));
  }
  return opened;
}
