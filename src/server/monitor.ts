import type { LogEntry, Metric, OutcomeEvent, ServerOptions } from './types.ts';

function logToConsole({ level, message, error }: LogEntry): void {
  console[level](`tabpost: ${message}`, error ?? '');
}

/** Calls the app's log and metrics hooks. One that throws harms nothing. */
export class Monitor {
  readonly #options: ServerOptions;

  constructor(options: ServerOptions) {
    this.#options = options;
  }

  log(entry: LogEntry): void {
    this.#call(this.#options.log ?? logToConsole, entry);
  }

  error(message: string, error: unknown, account?: string): void {
    this.log({ level: 'error', message, error, account });
  }

  outcome(event: OutcomeEvent): void {
    this.#call(this.#options.onOutcome, event);
  }

  metric(metric: Metric): void {
    this.#call(this.#options.onMetric, metric);
  }

  #call<T>(hook: ((value: T) => unknown) | undefined, value: T): void {
    try {
      const returned = hook?.(value);
      if (returned instanceof Promise) returned.catch(reportHookFailure);
    } catch (error) {
      reportHookFailure(error);
    }
  }
}

function reportHookFailure(error: unknown): void {
  logToConsole({ level: 'error', message: 'A log or metrics hook threw.', error });
}
