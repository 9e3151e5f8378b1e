import type { ZodType } from 'zod';
import type { Request } from '../../inspector/hook/model.ts';
import { HOOK_NAME, HOOK_VERSION, type HookCall, type HookReply } from '../../inspector/hook/page-hook.ts';
import { Source } from '../../inspector/hook/source.ts';
import { type Failure, toError } from '../../protocol/errors.ts';
import { randomId } from '../../protocol/names.ts';
import { detailsSchema, frameSchema, replySchema } from './page-schema.ts';

const IDLE_MS = 400;
/** The first look for an answer. Each further one waits twice as long. */
const FIRST_LOOK_MS = 8;
const MAX_REPLY_LENGTH = 256 * 1024 * 1024;

const NO_PAGE: Failure = { code: 'no-page', message: 'Waiting for the page to connect again.' };
const GARBLED: Failure = {
  code: 'invalid-reply',
  message: "The page's hook sent something that this panel can't read.",
};
const OTHER_VERSION: Failure = {
  code: 'other-version',
  message: "The page's tabpost and this extension are of different versions. Update the older one.",
};

export interface HookState {
  accounts: string[];
  /** There is a hook, but it is of no use. */
  error?: Failure;
}

type Settle = (value: unknown, error?: Failure) => void;

/** Reaches an app's own worker, which is on another origin, through the hook in the inspected page. */
export class PageLink {
  readonly #evaluate: (expression: string) => Promise<unknown>;
  readonly #report: (state: HookState) => void;
  readonly #panel = randomId();
  /** Kept across page loads, and with them the faults that they set. */
  readonly #sources = new Map<string, Source>();
  readonly #open = new Map<number, Settle>();
  readonly #unsent: HookCall['requests'] = [];
  #lastId = 0;
  #page = '';
  #delayMs = IDLE_MS;
  #hurry = () => {};

  constructor(evaluate: (expression: string) => Promise<unknown>, report: (state: HookState) => void) {
    this.#evaluate = evaluate;
    this.#report = report;
  }

  source(account: string): Source {
    const source = this.#sources.get(account) ?? new Source((request) => this.#ask(account, request));
    this.#sources.set(account, source);
    return source;
  }

  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      await this.#exchange();
      if (this.#unsent.length > 0) continue;
      await new Promise<void>((resolve) => {
        this.#hurry = resolve;
        setTimeout(resolve, this.#open.size > 0 ? this.#delayMs : IDLE_MS);
      });
      this.#delayMs = Math.min(IDLE_MS, this.#delayMs * 2);
    }
  }

  #ask(account: string, request: Request): Promise<unknown> {
    const schemas: Partial<Record<Request['t'], ZodType>> = { poll: frameSchema, details: detailsSchema };
    const id = ++this.#lastId;
    this.#unsent.push({ id, account, request });
    this.#hurry();
    return new Promise((resolve, reject) => {
      this.#open.set(id, (value, error) => {
        this.#open.delete(id);
        const parsed = schemas[request.t]?.safeParse(value);
        if (error || parsed?.error) reject(toError(error ?? GARBLED));
        else resolve(parsed?.data);
      });
    });
  }

  async #exchange(): Promise<void> {
    const earlier = this.#lastId - this.#unsent.length;
    const call: HookCall = { panel: this.#panel, requests: this.#unsent.splice(0) };
    const latest = this.#lastId;
    if (call.requests.length > 0) this.#delayMs = FIRST_LOOK_MS;
    const reply = parse(await this.#evaluate(`window.${HOOK_NAME}?.exchange(${JSON.stringify(call)})`));
    if ('code' in reply) {
      this.#failUpTo(latest, reply);
      this.#report({ accounts: [], error: reply === NO_PAGE ? undefined : reply });
      return;
    }
    if (reply.page !== this.#page) this.#failUpTo(earlier, NO_PAGE);
    this.#page = reply.page;
    for (const { id, value, error } of reply.answers) this.#open.get(id)?.(value, error);
    this.#report({ accounts: reply.accounts });
  }

  #failUpTo(lastId: number, error: Failure): void {
    for (const [id, settle] of this.#open) if (id <= lastId) settle(undefined, error);
  }
}

function parse(json: unknown): HookReply | Failure {
  if (json === undefined || json === null) return NO_PAGE;
  if (typeof json !== 'string' || json.length > MAX_REPLY_LENGTH) return GARBLED;
  try {
    const reply = JSON.parse(json);
    return typeof reply.version === 'number' && reply.version !== HOOK_VERSION
      ? OTHER_VERSION
      : replySchema.parse(reply);
  } catch {
    return GARBLED;
  }
}
