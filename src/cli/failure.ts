import { errorText } from '../runtime/startup-error.ts';

/** Prints the cause in one line, and makes the command fail. */
export function reportFailure(error: unknown): void {
  console.error(`leveret: ${errorText(error)}`);
  process.exitCode = 1;
}
