import type { Message } from 'tabpost';
import type { Body } from '../shared/types.ts';

export type ChatMessage = Message<Body>;

const DAY_MS = 86_400_000;
const PREVIEW_LENGTH = 200;
const clock = new Intl.DateTimeFormat(undefined, { hour: 'numeric', minute: '2-digit' });
const shortDate = new Intl.DateTimeFormat(undefined, { month: 'short', day: 'numeric' });
const longDate = new Intl.DateTimeFormat(undefined, { dateStyle: 'full' });

export const formatTime = (time: number): string => clock.format(time);

export const startOfDay = (time: number): number => new Date(time).setHours(0, 0, 0, 0);

export function formatDay(time: number, today: number): string {
  const daysAgo = Math.round((today - startOfDay(time)) / DAY_MS);
  return ['Today', 'Yesterday'][daysAgo] ?? longDate.format(time);
}

export function formatRecent(time: number, today: number): string {
  return (startOfDay(time) === today ? clock : shortDate).format(time);
}

export function formatBytes(bytes: number): string {
  const power = Math.min(3, Math.floor(Math.log10(Math.max(bytes, 1)) / 3));
  return `${Number((bytes / 1000 ** power).toFixed(1))} ${['B', 'kB', 'MB', 'GB'][power]}`;
}

/** Accounts are lower case. */
export function displayName(account: string): string {
  return account.replace(/(?<=^| )[\p{Script=Latin}\p{Script=Cyrillic}\p{Script=Greek}]/gu, (letter) =>
    letter.toUpperCase(),
  );
}

/** One line that stands for a message or a draft. */
export function preview(text: string | undefined, files: readonly { name: string }[] = []): string {
  return (text || files.map(({ name }) => name).join(', ') || '…').slice(0, PREVIEW_LENGTH);
}

export function count(amount: number, noun: string): string {
  return `${amount.toLocaleString()} ${noun}${amount === 1 ? '' : 's'}`;
}

export function reasonOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
