/** What the server puts in a frame. A client refuses one that is over 64 MiB, and would ask for it again for ever. */
import { TabpostError } from '../protocol/errors.ts';
import { RejectError } from './errors.ts';

/** Of an update's data, and of a send's result. */
const MAX_DATA_LENGTH = 16 * 1024 * 1024;
export const MAX_ANSWER_LENGTH = 60 * 1024 * 1024;

/** The app's fault, so it is logged, and no secret, so the client is told. */
export class AnswerTooLarge extends TabpostError {}

export function toJson(data: unknown): string {
  const json = JSON.stringify(data);
  if (json === undefined)
    throw new TabpostError('invalid-data', `Data must be JSON, but it is ${typeof data}.`);
  return json;
}

export function checkDataLength(json: string, what: string): string {
  if (json.length <= MAX_DATA_LENGTH) return json;
  throw new RejectError(
    'data-too-large',
    `${what} is over ${MAX_DATA_LENGTH} characters of JSON. Split it up.`,
  );
}

export function checkAnswerLength(json: string): string {
  if (json.length <= MAX_ANSWER_LENGTH) return json;
  throw new AnswerTooLarge(
    'answer-too-large',
    `An answer is over ${MAX_ANSWER_LENGTH} characters of JSON. Page it.`,
  );
}
