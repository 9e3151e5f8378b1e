import { type Json, RejectError } from 'tabpost/server';
import * as v from 'valibot';
import { MAX_TEXT_LENGTH } from '../shared/types.ts';

const BodySchema = v.object({ text: v.string() });

export function textOf(body: Json): string {
  if (!v.is(BodySchema, body)) throw new RejectError('invalid-body', 'A message needs a text.');
  return body.text;
}

export function checkBody(body: Json): void {
  if (textOf(body).length <= MAX_TEXT_LENGTH) return;
  const limit = MAX_TEXT_LENGTH.toLocaleString('en');
  throw new RejectError('too-long', `A message can have at most ${limit} characters.`);
}
