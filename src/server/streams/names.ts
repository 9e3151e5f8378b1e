/**
 * A client knows its own streams as `account` and `seq`. The server's key for a stream is unique across accounts:
 * `account:ann`, `seq:ann`, `channel:general`.
 */
import { CHANNEL, isChannel } from '../../protocol/channels.ts';
import { TabpostError } from '../../protocol/errors.ts';
import { isName } from '../../protocol/json.ts';
import { MAX_NAME_LENGTH } from '../../protocol/limits.ts';
import type { Target } from '../handlers.ts';

export function checkName(name: unknown, what: string, maxLength = MAX_NAME_LENGTH): string {
  if (isName(name) && name.length <= maxLength) return name;
  throw new TabpostError('invalid-name', `${what} must be text of 1 to ${maxLength} characters.`);
}

export function keyOfTarget(target: Target): string {
  if ('channel' in target)
    return CHANNEL + checkName(target.channel, 'A channel', MAX_NAME_LENGTH - CHANNEL.length);
  if ('seq' in target) return `seq:${checkName(target.seq, 'An account')}`;
  return `account:${checkName(target.account, 'An account')}`;
}

export function isSeq(key: string): boolean {
  return key.startsWith('seq:');
}

export function ownKeys(account: string): string[] {
  return [`account:${account}`, `seq:${account}`];
}

export function keyOfStream(stream: string, account: string): string | undefined {
  if (stream === 'account' || stream === 'seq') return `${stream}:${account}`;
  return isChannel(stream) ? stream : undefined;
}

export function streamOfKey(key: string): string {
  return isChannel(key) ? key : key.slice(0, key.indexOf(':'));
}

/** One id for an account and something of its own. The length keeps different pairs apart, whatever they contain. */
export function scoped(account: string, name: string): string {
  return `${account.length}:${account}${name}`;
}
