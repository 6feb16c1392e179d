/** Why the broker cannot start, in one line that says what to do. */
export class StartupError extends Error {
  constructor(
    readonly code: string,
    message: string,
    cause?: unknown,
  ) {
    super(message, { cause });
  }
}

// These avoid `instanceof`, because under Jest the errors that Node throws are not instances of the sandbox's `Error`.

export function errorCode(error: unknown): unknown {
  return Object(error).code;
}

export function errorText(error: unknown): string {
  return String(Object(error).message ?? error);
}
