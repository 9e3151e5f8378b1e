/** Turns what a client sent into a `ClientFrame`, or throws an error that names the field or the limit. */
import { TabpostError } from './errors.ts';
import { isCount, isName, isObject } from './json.ts';
import { shapeOf } from './json-shape.ts';
import {
  MAX_DIFFERENCES_PER_FRAME,
  MAX_FILES,
  MAX_FRAME_BYTES,
  MAX_FRAME_DEPTH,
  MAX_FRAMES_PER_HELLO,
  MAX_NAME_LENGTH,
  MAX_SENDS_PER_FRAME,
  MAX_STREAMS_PER_QUERY,
  MAX_TOKEN_LENGTH,
} from './limits.ts';
import { type ClientFrame, PROTOCOL_VERSION } from './wire.ts';

const RANDOM_ID = /^[0-9a-f]{16}$/;
const A_NAME = `text of 1 to ${MAX_NAME_LENGTH} characters`;
const A_COUNT = 'a whole number, 0 or more';
const A_RANDOM_ID = '16 lower-case hex digits';

export function isLargerThan(text: string, bytes: number): boolean {
  // A UTF-16 unit takes at most three bytes, so most texts need no encoding.
  return text.length * 3 > bytes && (text.length > bytes || new TextEncoder().encode(text).length > bytes);
}

export function parseClientFrame(text: string, { depth } = shapeOf(text)): ClientFrame {
  if (isLargerThan(text, MAX_FRAME_BYTES)) {
    throw new TabpostError('frame-too-large', `A frame is over the limit of ${MAX_FRAME_BYTES} bytes.`);
  }
  if (depth > MAX_FRAME_DEPTH)
    throw new TabpostError('frame-too-deep', `A frame is nested over ${MAX_FRAME_DEPTH} deep.`);
  let frame: unknown;
  try {
    frame = JSON.parse(text);
  } catch {
    refuse('A frame', 'JSON');
  }
  if (!isObject(frame)) refuse('A frame', 'a JSON object');
  checkFields(frame);
  return frame as ClientFrame;
}

function refuse(field: string, expected: string): never {
  throw new TabpostError('invalid-frame', `${field} must be ${expected}.`);
}

function checkFields(frame: Record<string, unknown>): void {
  switch (frame.t) {
    case 'hello':
      checkHello(frame);
      break;
    case 'send':
      if (!Array.isArray(frame.sends) || frame.sends.length > MAX_SENDS_PER_FRAME) {
        refuse('sends', `a list of at most ${MAX_SENDS_PER_FRAME}`);
      }
      frame.sends.forEach(checkSend);
      break;
    case 'difference':
      if (!isCount(frame.id)) refuse('id', A_COUNT);
      checkWanted(frame);
      break;
    case 'differences':
      if (!isCount(frame.id)) refuse('id', A_COUNT);
      checkList(frame.wanted, 'wanted', MAX_DIFFERENCES_PER_FRAME).forEach(checkWanted);
      break;
    case 'ack':
      if (!isCount(frame.parts)) refuse('parts', A_COUNT);
      break;
    case 'query':
      if (!isCount(frame.id)) refuse('id', A_COUNT);
      if (!isName(frame.name)) refuse('name', A_NAME);
      if (frame.params === undefined) refuse('params', 'present');
      if (frame.streams !== undefined && !isListOfNames(frame.streams))
        refuse('streams', `a list of at most ${MAX_STREAMS_PER_QUERY} names`);
      if (frame.past !== undefined && !isCount(frame.past)) refuse('past', A_COUNT);
      break;
    case 'signal':
      if (frame.data === undefined) refuse('data', 'present');
      break;
    case 'ping':
      if (!isCount(frame.id)) refuse('id', A_COUNT);
      break;
    default:
      refuse('t', 'hello, send, difference, differences, query, signal, ping or ack');
  }
}

function checkHello(hello: Record<string, unknown>): void {
  // First, because another version may have other fields.
  if (hello.version !== PROTOCOL_VERSION) {
    throw new TabpostError(
      'unsupported-version',
      `This server speaks version ${PROTOCOL_VERSION}. Reload the page.`,
    );
  }
  if (!isName(hello.account)) refuse('account', A_NAME);
  if (!isName(hello.device)) refuse('device', A_NAME);
  if (!isCount(hello.epoch)) refuse('epoch', A_COUNT);
  const { token = '' } = hello;
  if (typeof token !== 'string' || token.length > MAX_TOKEN_LENGTH)
    refuse('token', `text of at most ${MAX_TOKEN_LENGTH} characters`);
  if (!isObject(hello.cursors)) refuse('cursors', 'an object');
  for (const [stream, cursor] of Object.entries(hello.cursors)) {
    if (!isName(stream)) refuse('Each key of cursors', A_NAME);
    checkCursor(cursor, `cursors.${stream}`);
  }
  const { frames = [], digest = [0] } = hello;
  if (!Array.isArray(digest) || digest.length === 0 || !digest.every(isCount))
    refuse('digest', 'a list of whole numbers');
  for (const frame of checkList(frames, 'frames', MAX_FRAMES_PER_HELLO)) {
    if (frame.t === 'hello' || frame.t === 'ping') refuse('frames', 'sends and requests');
    checkFields(frame);
  }
}

function checkList(list: unknown, field: string, maxLength: number): Record<string, unknown>[] {
  if (Array.isArray(list) && list.length <= maxLength && list.every(isObject)) return list;
  refuse(field, `a list of at most ${maxLength} objects`);
}

function checkWanted({ stream, cursor }: Record<string, unknown>): void {
  if (!isName(stream)) refuse('stream', A_NAME);
  if (cursor !== undefined) checkCursor(cursor, 'cursor');
}

function checkCursor(cursor: unknown, field: string): void {
  if (!isObject(cursor)) refuse(field, 'an object');
  if (!isCount(cursor.pts)) refuse(`${field}.pts`, A_COUNT);
  if (typeof cursor.tag !== 'string' || cursor.tag.length > MAX_NAME_LENGTH) {
    refuse(`${field}.tag`, `text of at most ${MAX_NAME_LENGTH} characters`);
  }
}

function isListOfNames(value: unknown): boolean {
  return Array.isArray(value) && value.length <= MAX_STREAMS_PER_QUERY && value.every(isName);
}

function isRandomId(value: unknown): boolean {
  return typeof value === 'string' && RANDOM_ID.test(value);
}

function checkSend(send: unknown, index: number): void {
  if (!isObject(send)) refuse(`sends.${index}`, 'an object');
  const { randomId, lane, payload, files, generation, after, afterGeneration, cancel } = send;
  if (!isRandomId(randomId)) refuse(`sends.${index}.randomId`, A_RANDOM_ID);
  if (!isName(lane)) refuse(`sends.${index}.lane`, A_NAME);
  if (payload === undefined) refuse(`sends.${index}.payload`, 'present');
  if (generation !== undefined && !isCount(generation)) refuse(`sends.${index}.generation`, A_COUNT);
  if (after !== undefined && !isRandomId(after)) refuse(`sends.${index}.after`, A_RANDOM_ID);
  if (afterGeneration !== undefined && !isCount(afterGeneration))
    refuse(`sends.${index}.afterGeneration`, A_COUNT);
  if (cancel !== undefined && typeof cancel !== 'boolean') refuse(`sends.${index}.cancel`, 'true or false');
  if (files !== undefined && !(Array.isArray(files) && files.length <= MAX_FILES && files.every(isFile))) {
    refuse(
      `sends.${index}.files`,
      `a list of at most ${MAX_FILES} files, each with name, type, size and media`,
    );
  }
}

function isFile(file: unknown): boolean {
  if (!isObject(file)) return false;
  const { name, type, size, media } = file;
  return typeof name === 'string' && typeof type === 'string' && isCount(size) && media !== undefined;
}
