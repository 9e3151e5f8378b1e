/** An error as plain data, which survives JSON, IndexedDB and Comlink. */
export interface Failure {
  code: string;
  message: string;
}

/** Every error that tabpost throws. Branch on `code`; docs/errors.md lists them. */
export class TabpostError extends Error implements Failure {
  override readonly name = 'TabpostError';
  readonly code: string;

  constructor(code: string, message: string) {
    super(message);
    this.code = code;
  }
}

export function toError({ code, message }: Failure): TabpostError {
  return new TabpostError(code, message);
}

/** Describes anything thrown. `code` is used unless the error has a textual code of its own. */
export function toFailure(thrown: unknown, code: string): Failure {
  const error = thrown as Partial<Failure> | null | undefined;
  return {
    code: typeof error?.code === 'string' ? error.code : code,
    message: String(error?.message ?? thrown),
  };
}

/**
 * Reads what an app's function threw. A `TypeError`, which is how `fetch` reports the network, or an error with
 * `temporary: true` is worth another try. Any other is final, and gives nothing.
 */
export function retryTerms(thrown: unknown): { waitMs?: number } | undefined {
  const { temporary, waitMs } = (thrown ?? {}) as { temporary?: boolean; waitMs?: number };
  return temporary || thrown instanceof TypeError ? { waitMs } : undefined;
}

export function isAuthFailure({ code }: Failure): boolean {
  return code === 'unauthorized' || code === 'account-mismatch';
}
