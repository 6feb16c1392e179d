import { CLI } from '../built-command.ts';
import { Program } from '../program.ts';

export interface Running {
  readonly url: string;
  readonly httpUrl: string;
  readonly leveret: Program;
}

/**
 * Runs `work` against the command-line broker, and then kills the broker. The broker's time limit also bounds `work`.
 */
export async function withLeveret<T>(dataDir: string, work: (running: Running) => Promise<T>): Promise<T> {
  const flags = ['--host', '127.0.0.1', '--port', '0', '--http-port', '0', '--data-dir', dataDir];
  const leveret = new Program([process.execPath, CLI, 'start', ...flags]);
  try {
    const [readyLine] = await leveret.waitForOutput(/^\{.*"Leveret is ready.*\}$/m);
    const { url, health } = JSON.parse(readyLine);
    return await work({ url, httpUrl: new URL(health).origin, leveret });
  } finally {
    await leveret.stop('SIGKILL');
  }
}
