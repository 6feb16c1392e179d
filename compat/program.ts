// Runs other programs, without a shell and always with a time limit.
import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';

export type Command = readonly [executable: string, ...args: string[]];

export interface ProgramOptions {
  env?: NodeJS.ProcessEnv;
  input?: string;
  limitMs?: number;
}

export interface ProgramResult {
  ok: boolean;
  /** Null if a signal ended the program. */
  code: number | null;
  stdout: string;
  /** All of the program's output, and its exit status if it failed. */
  transcript: string;
}

/** Debian's Python packages are seen only by Debian's interpreter, which need not be the first on the PATH. */
export const PYTHON: Command = [process.env.PYTHON ?? '/usr/bin/python3', '-B'];

export class Program {
  readonly ended: Promise<ProgramResult>;
  stdout = '';
  private transcript = '';
  private readonly child: ChildProcessWithoutNullStreams;

  constructor([executable, ...args]: Command, { env, input, limitMs = 60_000 }: ProgramOptions = {}) {
    this.child = spawn(executable, args, { env: { ...process.env, ...env } });
    this.child.stdin.on('error', () => {}).end(input); // A program that exits before reading is judged by its exit code.
    this.child.stdout.setEncoding('utf8').on('data', (text) => {
      this.stdout += text;
      this.transcript += text;
    });
    this.child.stderr.setEncoding('utf8').on('data', (text) => {
      this.transcript += text;
    });
    this.child.on('error', (error) => {
      this.transcript += error.message;
    });
    const limit = setTimeout(() => {
      this.transcript += `\nStill running after ${limitMs / 1000} s.`;
      this.child.kill('SIGKILL');
    }, limitMs);
    this.ended = new Promise((resolve) => {
      this.child.on('close', (code, signal) => {
        clearTimeout(limit);
        const verdict = code === 0 ? '' : `\n${executable} ended with ${signal ?? `status ${code}`}`;
        resolve({ ok: code === 0, code, stdout: this.stdout, transcript: (this.transcript.trim() + verdict).trim() });
      });
    });
  }

  /** Waits for `pattern` on either output, and throws if the program ends first. */
  waitForOutput(pattern: RegExp): Promise<RegExpExecArray> {
    return new Promise((resolve, reject) => {
      const outputs = [this.child.stdout, this.child.stderr];
      const checkOutput = () => {
        const match = pattern.exec(this.transcript);
        if (!match) return;
        for (const output of outputs) output.off('data', checkOutput);
        resolve(match);
      };
      for (const output of outputs) output.on('data', checkOutput);
      checkOutput();
      this.ended.then(({ transcript }) => reject(new Error(`${pattern} was never printed:\n${transcript}`)));
    });
  }

  stop(signal: NodeJS.Signals): Promise<ProgramResult> {
    this.child.kill(signal);
    return this.ended;
  }
}

export const run = (command: Command, options?: ProgramOptions) => new Program(command, options).ended;

/** Runs a command that can fail only if something is not installed, and returns its output. */
export async function prerequisite(what: string, command: Command, options?: ProgramOptions): Promise<string> {
  const { ok, stdout, transcript } = await run(command, options);
  if (!ok) throw new Error(`${what} is missing or broken: install compat/debian-packages.txt\n${transcript}`);
  return stdout.trim();
}
