import { type ChatModule, type Module, type Operation, RejectError, type Transaction } from 'tabpost/server';
import { channelId, GENERAL, NAME_RULE } from '../shared/names.ts';
import type { Directory, Membership } from '../shared/types.ts';

const MAX_LISTED = 1000;

/** Every channel is open to all, and joining one that is new creates it. */
export function directoryModule(chat: ChatModule): Module {
  const join: Operation<Membership> = {
    allow: () => true,
    async run(tx, { channel }) {
      await addChannel(tx, chat, checked(channel));
      await chat.join(tx, channel, tx.account);
    },
  };
  const leave: Operation<Membership> = {
    allow: (_tx, { channel }) => channel !== GENERAL,
    run: (tx, { channel }) => chat.leave(tx, checked(channel), tx.account),
  };

  return {
    name: 'demo',
    migrations: [
      'CREATE TABLE people (name TEXT PRIMARY KEY); CREATE TABLE channels (name TEXT PRIMARY KEY)',
    ],
    operations: { 'channel.join': join, 'channel.leave': leave },
    queries: {
      directory: {
        allow: () => true,
        async run({ sql }): Promise<Directory> {
          const names = async (table: 'channels' | 'people') => {
            const select = `SELECT name FROM ${table} ORDER BY name LIMIT ${MAX_LISTED}`;
            return (await sql.all<{ name: string }>(select)).map(({ name }) => name);
          };
          return { channels: await names('channels'), people: await names('people') };
        },
      },
    },
  };
}

export async function addChannel(tx: Transaction, chat: ChatModule, id: string): Promise<void> {
  if (await chat.createChannel(tx, id)) await tx.sql.run('INSERT INTO channels (name) VALUES (?)', [id]);
}

function checked(channel: string): string {
  if (channel === undefined || channelId(channel) !== channel)
    throw new RejectError('invalid-name', NAME_RULE);
  return channel;
}
