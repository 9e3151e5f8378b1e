import { z } from 'zod';
import { type FromPage, type FromRelay, MAX_BODY_BYTES, MAX_SAMPLE_LENGTH } from '../messages.ts';

const id = z.string().max(64);
const url = z
  .string()
  .max(16_384)
  .refine((text) => URL.canParse(text));
const named = z.record(z.string().max(256), z.string().max(16_384));
const data = z.string().max(MAX_SAMPLE_LENGTH);
const flag = z.boolean().optional();
const request = z.object({
  method: z.enum(['POST', 'PUT', 'PATCH']),
  url,
  headers: named,
  cookies: z.boolean(),
  body: z.union([
    z.object({ text: z.string().max(MAX_BODY_BYTES) }),
    z.object({ base64: z.string().max(Math.ceil(MAX_BODY_BYTES / 3) * 4) }),
  ]),
  referrer: url.optional(),
  form: z.object({ button: z.string().max(200).optional(), isNameShared: flag, hasTarget: flag }).optional(),
});
const reply = z.object({
  status: z.int(),
  type: z.string().max(200),
  redirectedTo: url.optional(),
  text: data,
});

const fromPage: z.ZodType<FromPage> = z.discriminatedUnion('t', [
  z.object({ t: z.literal('send'), id, request, isRoutine: flag }),
  z.object({ t: z.literal('sample'), id, request, isRoutine: flag }),
  z.object({ t: z.enum(['abandon', 'resume', 'going']), id }),
  z.object({ t: z.literal('ended'), id, reply: reply.optional(), isAborted: flag, isHeld: flag }),
  z.object({ t: z.literal('frame'), id, url, data }),
  z.object({ t: z.literal('heard'), id, data }),
  z.object({ t: z.literal('closed'), id }),
  z.object({ t: z.literal('seen'), sighting: z.object({ origin: url, tokens: named }) }),
  z.object({ t: z.enum(['sign-in', 'hint', 'ping']) }),
]);

/** When a page said something, and when its user last pressed anything. */
export type Timing = Pick<FromRelay & { t: 'page' }, 'at' | 'gestureAt'>;

/** A call that can't be read is handed back by its `id`. */
export function parsePageMessage(json: string): FromPage | { t: 'unreadable'; id: string } | undefined {
  try {
    const raw = JSON.parse(json);
    return (
      fromPage.safeParse(raw).data ?? (raw.t === 'send' ? { t: 'unreadable', id: `${raw.id}` } : undefined)
    );
  } catch {
    return undefined;
  }
}
