/** Finds the app's handler for what a client sent, and asks its `allow` first. Without a handler, the answer is no. */
import { TabpostError } from '../protocol/errors.ts';
import { isObject, type Json } from '../protocol/json.ts';
import { MAX_PAYLOAD_BYTES, MAX_PAYLOAD_DEPTH } from '../protocol/limits.ts';
import { isDeeperThan, isLargerThan } from '../protocol/parse-client-frame.ts';
import type { Attempt } from '../protocol/wire.ts';
import { forbidden, RejectError } from './errors.ts';
import { scoped } from './streams/names.ts';
import type { Handler, Handlers, Operation, ReadContext, SignalContext } from './types.ts';
import type { KeyedJob } from './write/job.ts';
import { fingerprintOf } from './write/outcomes.ts';

/** An operation of tabpost's own, which may use all of `Step`. See `Job.isContained`. */
export interface ContainedOperation<Payload = Json> extends Operation<Payload> {
  isContained: true;
}

export class Router {
  readonly #operations: Map<string, Operation>;
  readonly #queries: Map<string, Handler<ReadContext>>;
  readonly #signals: Map<string, Handler<SignalContext>>;

  constructor(sources: Handlers[]) {
    this.#operations = collect(sources.map((source) => source.operations));
    this.#queries = collect(sources.map((source) => source.queries));
    this.#signals = collect(sources.map((source) => source.signals));
  }

  toJob(account: string, attempt: Attempt, settle: KeyedJob['settle']): KeyedJob {
    const { payload, files } = attempt;
    const json = JSON.stringify(payload);
    // Media is left out, because a file that expired is uploaded again under the same key.
    const filesJson = files?.length
      ? JSON.stringify(files.map(({ name, type, size }) => [name, type, size]))
      : '';
    const size = json.length + filesJson.length;
    const job: KeyedJob = {
      account,
      attempt,
      id: scoped(account, attempt.randomId),
      fingerprint: fingerprintOf(json + filesJson),
      size,
      settle,
      run: noop,
    };
    try {
      checkPayload(payload, json);
      const operation = find(this.#operations, typeOf(payload), 'operation');
      job.locks = operation.locks?.(payload).map(String);
      job.isContained = 'isContained' in operation;
      job.run = (step) => runIfAllowed(operation, step, payload);
    } catch (error) {
      // Thrown in the job's turn, so that a repeat still gets its stored outcome and a rejection is stored in order.
      job.isContained = true;
      job.run = () => Promise.reject(error);
    }
    return job;
  }

  query(context: ReadContext, name: string, params: Json): unknown {
    return runIfAllowed(find(this.#queries, name, 'query'), context, params);
  }

  signal(context: SignalContext, data: Json): unknown {
    return runIfAllowed(find(this.#signals, typeOf(data), 'signal'), context, data);
  }
}

function noop(): void {}

function collect<Context, T extends Handler<Context>>(
  records: (Record<string, T> | undefined)[],
): Map<string, T> {
  const handlers = new Map<string, T>();
  for (const [name, handler] of records.flatMap((record) => Object.entries(record ?? {}))) {
    if (handlers.has(name))
      throw new TabpostError('invalid-options', `There are two handlers for "${name}".`);
    if (typeof handler?.allow !== 'function' || typeof handler.run !== 'function') {
      throw new TabpostError(
        'invalid-options',
        `The handler for "${name}" needs the functions allow and run.`,
      );
    }
    handlers.set(name, handler);
  }
  return handlers;
}

function typeOf(data: Json): string {
  return isObject(data) && typeof data.type === 'string' ? data.type : '';
}

function find<T>(handlers: Map<string, T>, name: string, kind: string): T {
  const handler = handlers.get(name);
  if (handler) return handler;
  const problem = name ? `The server has no ${kind} "${name.slice(0, 100)}".` : `The ${kind} needs a "type".`;
  throw new RejectError(`unknown-${kind}`, problem);
}

function checkPayload(payload: Json, json: string): void {
  if (isLargerThan(json, MAX_PAYLOAD_BYTES)) {
    throw new RejectError(
      'payload-too-large',
      `The payload is over ${MAX_PAYLOAD_BYTES} bytes. Send it as a file.`,
    );
  }
  if (isDeeperThan(payload, MAX_PAYLOAD_DEPTH)) {
    throw new RejectError('invalid-payload', `The payload is nested over ${MAX_PAYLOAD_DEPTH} deep.`);
  }
}

function runIfAllowed<Context>(handler: Handler<Context>, context: Context, input: Json): unknown {
  const allowed = handler.allow(context, input);
  if (allowed === true) return handler.run(context, input);
  return Promise.resolve(allowed).then((verdict) => {
    if (verdict !== true) throw forbidden();
    return handler.run(context, input);
  });
}
