/** Starts the name of every stream that an account can join and leave. */
export const CHANNEL = 'channel:';

export function isChannel(keyOrStream: string): boolean {
  return keyOrStream.startsWith(CHANNEL);
}

/** The stream of the account's own updates. */
export const ACCOUNT = 'account';
