/** Finds the app's handler for what a client sent, checks the input, and asks `allow`. Without a handler, the answer is no. */
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { TabpostError } from '../protocol/errors.ts';
import { isObject, type Json } from '../protocol/json.ts';
import { shapeOf } from '../protocol/json-shape.ts';
import { MAX_PAYLOAD_BYTES, MAX_PAYLOAD_DEPTH } from '../protocol/limits.ts';
import { isLargerThan } from '../protocol/parse-client-frame.ts';
import type { WireAttempt } from '../protocol/wire.ts';
import { after } from './awaitable.ts';
import { forbidden, RejectError, RetryError } from './errors.ts';
import type { Handler, Handlers, Operation, ReadContext, SignalContext } from './handlers.ts';
import { scoped } from './streams/names.ts';
import type { KeyedJob } from './write/job.ts';
import { fingerprintOf } from './write/outcomes.ts';

const MAX_PROBLEM_LENGTH = 300;

export class Router {
  readonly #operations: Map<string, Operation<unknown>>;
  readonly #queries: Map<string, Handler<ReadContext, unknown>>;
  readonly #signals: Map<string, Handler<SignalContext, unknown>>;

  constructor(sources: Handlers[]) {
    this.#operations = collect(sources.map((source) => source.operations));
    this.#queries = collect(sources.map((source) => source.queries));
    this.#signals = collect(sources.map((source) => source.signals));
  }

  toJob(account: string, attempt: WireAttempt, sender: Pick<KeyedJob, 'settle' | 'outOfTurn'>): KeyedJob {
    const { payload, files } = attempt;
    const json = JSON.stringify(payload);
    // Media is left out, because a file that expired is uploaded again under the same key.
    const filesJson = files?.length
      ? JSON.stringify(files.map(({ name, type, size }) => [name, type, size]))
      : '';
    const { run, locks, prefetch, usesOnlyTx } = this.#plan(account, attempt, json);
    return {
      account,
      attempt,
      id: scoped(account, attempt.randomId),
      fingerprint: fingerprintOf(json + filesJson),
      size: json.length + filesJson.length,
      settle: sender.settle,
      outOfTurn: sender.outOfTurn,
      context: undefined,
      parked: undefined,
      run,
      locks,
      prefetch,
      usesOnlyTx,
    };
  }

  async query(context: ReadContext, name: string, params: Json): Promise<unknown> {
    const query = this.#queries.get(name) ?? refuseUnknown('query', name);
    return runIfAllowed(query, context, await validate(query, params, 'invalid-params'));
  }

  async signal(context: SignalContext, data: Json): Promise<unknown> {
    const signal = this.#signals.get(typeOf(data)) ?? refuseUnknown('signal', typeOf(data));
    return runIfAllowed(signal, context, await validateTyped(signal, data));
  }

  #plan(
    account: string,
    { payload, lastTry }: WireAttempt,
    json: string,
  ): Pick<KeyedJob, 'run' | 'locks' | 'prefetch' | 'usesOnlyTx'> {
    try {
      checkPayload(json);
      const type = typeOf(payload);
      // In a rolling deploy, the next process may know it. The client says when it has waited long enough.
      const operation =
        this.#operations.get(type) ??
        refuseUnknown('operation', type, type && !lastTry ? RetryError : RejectError);
      const input = validateTyped(operation, payload);
      if (input instanceof Promise) {
        // Nobody awaits it if the send turns out to be a repeat.
        input.catch(() => {});
        return { run: async (step) => runIfAllowed(operation, step, await input) };
      }
      return {
        run: (step) => runIfAllowed(operation, step, input),
        locks: operation.locks?.(input).map(String),
        prefetch: () => operation.prefetch?.(input, account),
        usesOnlyTx: operation.usesOnlyTx,
      };
    } catch (error) {
      // Thrown in the job's turn, so that a repeat still gets its stored outcome and a rejection is stored in order.
      return { run: () => Promise.reject(error), locks: [], usesOnlyTx: true };
    }
  }
}

function collect<T>(records: (object | undefined)[]): Map<string, T> {
  const handlers = new Map<string, T>();
  for (const [name, handler] of records.flatMap((record) => Object.entries(record ?? {}))) {
    if (handlers.has(name)) throw invalidOptions(`There are two handlers for "${name}".`);
    if (typeof handler?.allow !== 'function' || typeof handler.run !== 'function')
      throw invalidOptions(`The handler for "${name}" needs the functions allow and run.`);
    if (handler.input !== undefined && typeof handler.input?.['~standard']?.validate !== 'function')
      throw invalidOptions(
        `The input of "${name}" must be a Standard Schema validator, as zod and valibot make.`,
      );
    handlers.set(name, handler);
  }
  return handlers;
}

function invalidOptions(message: string): TabpostError {
  return new TabpostError('invalid-options', message);
}

function typeOf(data: Json): string {
  return isObject(data) && typeof data.type === 'string' ? data.type : '';
}

function refuseUnknown(kind: string, name: string, Refusal: typeof RejectError = RejectError): never {
  const problem = name ? `The server has no ${kind} "${name.slice(0, 100)}".` : `The ${kind} needs a "type".`;
  throw new Refusal(`unknown-${kind}`, problem);
}

function checkPayload(json: string): void {
  if (isLargerThan(json, MAX_PAYLOAD_BYTES)) {
    throw new RejectError(
      'payload-too-large',
      `The payload is over ${MAX_PAYLOAD_BYTES} bytes. Send it as a file.`,
    );
  }
  if (shapeOf(json).depth > MAX_PAYLOAD_DEPTH) {
    throw new RejectError('invalid-payload', `The payload is nested over ${MAX_PAYLOAD_DEPTH} deep.`);
  }
}

type Validating = { input?: StandardSchemaV1 };

/** What the handler's validator makes of the value. It is a promise only if the validator is async. */
function validate({ input }: Validating, value: Json, code: string): unknown {
  if (!input) return value;
  return after(input['~standard'].validate(value), (result) => {
    if (!result.issues) return result.value;
    const { path = [], message = 'Invalid input.' } = result.issues[0] ?? {};
    const field = path
      .map((segment) => String(typeof segment === 'object' ? segment.key : segment))
      .join('.');
    throw new RejectError(code, (field ? `${field}: ${message}` : message).slice(0, MAX_PROBLEM_LENGTH));
  });
}

/** Validators drop the fields that they don't name, and most will not name `type`. */
function validateTyped(handler: Validating, data: Json): unknown {
  if (!handler.input) return data;
  return after(validate(handler, data, 'invalid-payload'), (value) =>
    isObject(value) && !('type' in value) ? { type: typeOf(data), ...value } : value,
  );
}

function runIfAllowed<Context>(
  handler: Handler<Context, unknown>,
  context: Context,
  input: unknown,
): unknown {
  const allowed = handler.allow(context, input);
  if (allowed === true) return handler.run(context, input);
  return runOnceAllowed(allowed, handler, context, input);
}

async function runOnceAllowed<Context>(
  allowed: unknown,
  handler: Handler<Context, unknown>,
  context: Context,
  input: unknown,
): Promise<unknown> {
  if ((await allowed) !== true) throw forbidden();
  return handler.run(context, input);
}
