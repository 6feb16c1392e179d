// Runs the command of `leveret exec`, so that to its caller it looks as if it had been run directly.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import { errorCode, errorText } from '../runtime/startup-error.ts';
import { GroupSignals } from './exec-group-signals.ts';
import { closeLostTerminalsAtExit } from './signals.ts';

export type Ending = { readonly code: number } | { readonly signal: NodeJS.Signals };

/** As in a POSIX shell. */
const EXIT_CODES = { cannotRun: 126, notFound: 127, signalBase: 128 };
const FORWARDED: NodeJS.Signals[] = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT', 'SIGUSR1', 'SIGUSR2'];
/** The other signals would dump Node's core, or are ignored by it. */
const RAISED_AGAIN: NodeJS.Signals[] = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGKILL'];

/** The command shares this process's standard streams and process group, and so also its terminal. */
export async function runChild(file: string, args: string[], env: NodeJS.ProcessEnv): Promise<Ending> {
  closeLostTerminalsAtExit();
  let child: ChildProcess | undefined;
  const stopForwarding = process.platform === 'win32' ? ignoreConsoleSignals() : forwardSignals(() => child);
  try {
    child = spawn(file, args, { env, stdio: 'inherit' });
    const [code, signal] = await once(child, 'exit');
    return signal ? { signal } : { code };
  } catch (error) {
    const isMissing = errorCode(error) === 'ENOENT';
    console.error(`leveret: ${file}: ${isMissing ? 'command not found' : `cannot be run (${errorText(error)})`}`);
    return { code: isMissing ? EXIT_CODES.notFound : EXIT_CODES.cannotRun };
  } finally {
    stopForwarding();
  }
}

/** A shell goes on with its script after Ctrl-C, unless the command died of the signal itself. */
export function endLike(ending: Ending): void {
  if ('code' in ending) {
    process.exitCode = ending.code;
    return;
  }
  const { signal } = ending;
  process.exitCode = EXIT_CODES.signalBase + constants.signals[signal];
  if (!RAISED_AGAIN.includes(signal)) return;
  process.removeAllListeners(signal);
  process.kill(process.pid, signal);
}

/** The handlers stay after the command has ended, so that no signal interrupts the cleaning up. */
function forwardSignals(currentChild: () => ChildProcess | undefined): () => void {
  const group = new GroupSignals();
  for (const signal of FORWARDED) {
    process.on(signal, async () => {
      const wentToGroup = await group.hasJustReceived(signal);
      const child = currentChild();
      if (child && (!wentToGroup || hasOwnGroup(child))) child.kill(signal);
    });
  }
  return () => group.close();
}

/** Some commands, such as `timeout`, leave the process group that they were started in. */
function hasOwnGroup({ pid }: ChildProcess): boolean {
  try {
    return pid !== undefined && process.kill(-pid, 0);
  } catch {
    return false;
  }
}

/** On Windows, signals come only from the console, which sends them to the command too. */
function ignoreConsoleSignals(): () => void {
  const ignore = (): void => {};
  for (const signal of ['SIGINT', 'SIGBREAK', 'SIGHUP']) process.on(signal, ignore);
  return ignore;
}
