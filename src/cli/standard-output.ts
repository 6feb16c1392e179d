import { writeFileSync } from 'node:fs';
import { Socket } from 'node:net';
import type { Writable } from 'node:stream';
import { errorCode, errorText } from '../runtime/startup-error.ts';

/** Makes a command fail, with one line, if its output could not all be written. */
export function guardStandardOutput(): void {
  const { fd } = process.stdout;
  const output: Writable = process.stdout;
  if (!(output instanceof Socket)) {
    // For a file, Node reports a short write as a success. `writeFileSync` writes the rest, or throws.
    output._write = (chunk: Buffer, _encoding, done) => {
      try {
        writeFileSync(fd, chunk);
      } catch (error) {
        return done(error as Error);
      }
      done();
    };
  }

  let failure: Error | undefined;
  output.on('error', (error) => {
    // A reader such as `head` may exit before everything is written.
    if (!isBrokenPipe(error)) failure ??= error;
  });
  process.on('exit', (code) => {
    // A command that has failed has already said why.
    if (!failure || code !== 0) return;
    console.error(`leveret: ${describeWriteError(failure)}`);
    process.exitCode = 1;
  });
}

const isBrokenPipe = (error: Error): boolean => errorCode(error) === 'EPIPE';

export function describeWriteError(error: Error): string {
  return `the output cannot be written (${isBrokenPipe(error) ? 'its reader closed the pipe' : errorText(error)})`;
}
