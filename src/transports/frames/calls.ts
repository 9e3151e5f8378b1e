import { type Failure, toError } from '../../protocol/errors.ts';
import type { Json } from '../../protocol/json.ts';
import type { Attempt, ClientFrame, FoundDifference, Outcome, ServerFrame } from '../../protocol/wire.ts';
import type { LinkHost, QueryPlace } from '../transport.ts';

export const NO_ANSWER: Failure = { code: 'no-answer', message: 'The server did not answer.' };

type RequestFrame = Extract<ClientFrame, { t: 'difference' | 'differences' | 'query' }>;
type Question<Frame = RequestFrame> = Frame extends unknown ? Omit<Frame, 'id'> : never;
type Answer = Omit<ServerFrame & { t: 'answer' }, 't' | 'id'>;

export interface Request {
  readonly frame: RequestFrame;
  mark: number;
  take?(found: FoundDifference[]): void;
  settle(answer: Answer): void;
}

/**
 * A link's sends and requests that have no answer yet. Each has a mark, which is `Infinity` until the link sets one
 * that says when it left.
 */
export class Calls {
  readonly sends = new Map<string, number>();
  readonly requests = new Map<number, Request>();
  readonly #host: LinkHost;
  readonly #post: (request: Request) => void;
  #lastId = 0;

  constructor(host: LinkHost, post: (request: Request) => void) {
    this.#host = host;
    this.#post = post;
    host.signal.addEventListener('abort', () => this.fail(() => true, NO_ANSWER));
  }

  mark(attempts: Attempt[], mark: number): void {
    for (const { randomId } of attempts) this.sends.set(randomId, mark);
  }

  ask(question: Question, take?: Request['take']): Promise<Answer> {
    return new Promise((resolve, reject) => {
      const frame = { ...question, id: ++this.#lastId };
      const settle: Request['settle'] = (answer) => {
        this.requests.delete(frame.id);
        if (answer.error) reject(toError(answer.error));
        else resolve(answer);
      };
      const request = { frame, mark: Infinity, take, settle };
      this.requests.set(frame.id, request);
      this.#post(request);
    });
  }

  async query(name: string, params: Json, place?: QueryPlace): Promise<Json> {
    const answer = await this.ask({ t: 'query', name, params, streams: place?.streams, past: place?.past });
    if (place) place.at = answer.at;
    return answer.value as Json;
  }

  /** Passes on the frames that mean the same on any link, and ignores the rest. */
  receive(frame: ServerFrame): void {
    const host = this.#host;
    if (frame.t === 'results') {
      host.outcomes(
        frame.results
          .filter(({ randomId, status }) => this.sends.delete(randomId) || status === 'sent')
          .map((outcome) => (outcome.status === 'rejected' ? { ...outcome, conclusive: true } : outcome)),
      );
    } else if (frame.t === 'differences') {
      this.requests.get(frame.id)?.take?.(frame.found);
    } else if (frame.t === 'answer') {
      this.requests.get(frame.id)?.settle(frame);
    } else if (frame.t === 'updates') {
      host.updates(frame.updates);
    } else if (frame.t === 'signal') {
      host.signalled(frame.data);
    } else if (frame.t === 'pong') {
      host.heads(frame.heads);
    }
  }

  /** Ends the sends whose mark matches. */
  retry(matches: (mark: number) => boolean, error: Failure, unsent?: boolean): void {
    const outcomes: Outcome[] = [];
    for (const [randomId, mark] of this.sends) {
      if (matches(mark) && this.sends.delete(randomId))
        outcomes.push({ status: 'retry', randomId, error, unsent });
    }
    if (outcomes.length > 0) this.#host.outcomes(outcomes);
  }

  /** Ends the requests whose mark matches. */
  fail(matches: (mark: number) => boolean, error: Failure): void {
    for (const { mark, settle } of this.requests.values()) if (matches(mark)) settle({ error });
  }
}
