import { z } from 'zod';
import { type FromPage, MAX_BODY_BYTES, MAX_SAMPLE_BYTES } from '../messages.ts';

const id = z.string().max(64);
const url = z
  .string()
  .max(16_384)
  .refine((text) => URL.canParse(text));
const headers = z.record(z.string().max(256), z.string().max(16_384));
const typed = z.string().optional();
const data = z.string().max(MAX_SAMPLE_BYTES);
const request = z.object({
  method: z.enum(['POST', 'PUT', 'PATCH']),
  url,
  headers,
  cookies: z.boolean(),
  body: z.union([
    z.object({ text: z.string().max(MAX_BODY_BYTES) }),
    z.object({ base64: z.string().max(Math.ceil(MAX_BODY_BYTES / 3) * 4) }),
  ]),
});

export const fromPage: z.ZodType<FromPage> = z.discriminatedUnion('t', [
  z.object({ t: z.literal('send'), id, request, typedMsAgo: z.number().optional() }),
  z.object({ t: z.enum(['abandon', 'resume', 'echoed', 'unechoed']), id }),
  z.object({ t: z.literal('frame'), id, url, data }),
  z.object({ t: z.literal('sample'), request, typed }),
  z.object({ t: z.literal('sample-frame'), url, data, typed }),
  z.object({ t: z.literal('seen'), sighting: z.object({ origin: url, headers, cookies: z.boolean() }) }),
  z.object({ t: z.literal('ping') }),
]);
