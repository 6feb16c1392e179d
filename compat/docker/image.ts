// Replays the Dockerfile's last stage with plain commands, in a folder that stands for the image's root.
import { cpSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { type Command, run } from '../program.ts';

export interface Image {
  /** The image's variables, with their paths moved under the root, and the image's commands first on the PATH. */
  readonly env: NodeJS.ProcessEnv;
  readonly volume: string;
  readonly entryPoint: Command;
  readonly command: Command;
  readonly healthCheck: Command;
}

const CHECKOUT = fileURLToPath(new URL('../..', import.meta.url));
/** The first stage's build folder. The built checkout takes its place. */
const BUILD_DIR = '/opt/leveret/';

export async function layOut(root: string, buildArguments: Record<string, string> = {}): Promise<Image> {
  const steps = lastStage();
  const all = (instruction: string): string[] =>
    steps.filter((step) => step.startsWith(`${instruction} `)).map((step) => step.slice(instruction.length + 1));
  const only = (instruction: string): string => {
    const [found, ...others] = all(instruction);
    if (found === undefined || others.length > 0) throw new Error(`the Dockerfile must have one ${instruction}`);
    return found;
  };
  // Only root could give files to the image's user.
  const owner = `${process.getuid?.()}:${process.getgid?.()}`;
  const moved = (word: string): string => (word.startsWith('/') ? join(root, word) : word);

  for (const step of all('COPY')) {
    const [from = '', to = ''] = step.split(' ').slice(-2);
    copy(join(CHECKOUT, from.replace(BUILD_DIR, '')), moved(to.endsWith('/') ? to + basename(from) : to));
  }
  for (const step of all('RUN')) {
    const [program = '', ...args] = step.split(' ').map((word) => (/^\d+:\d+$/.test(word) ? owner : moved(word)));
    const { ok, transcript } = await run([program, ...args]);
    if (!ok) throw new Error(transcript);
  }
  const argument = (_: string, name: string): string => (all('ARG').includes(name) && buildArguments[name]) || '';
  const variables = all('ENV').map((step) =>
    step
      .replace(/\$(\w+)/g, argument)
      .split('=')
      .map(moved),
  );
  return {
    env: {
      ...Object.fromEntries(variables),
      PATH: `${moved('/usr/local/bin')}:${dirname(process.execPath)}:/usr/bin:/bin`,
    },
    volume: moved(only('VOLUME')),
    entryPoint: JSON.parse(only('ENTRYPOINT')),
    command: JSON.parse(only('CMD')),
    healthCheck: JSON.parse(only('HEALTHCHECK').replace(/^.* CMD /, '')),
  };
}

function lastStage(): string[] {
  const lines = readFileSync(join(CHECKOUT, 'Dockerfile'), 'utf8').split('\n');
  return lines.slice(lines.findLastIndex((line) => line.startsWith('FROM ')));
}

function copy(from: string, to: string): void {
  mkdirSync(dirname(to), { recursive: true });
  // node_modules is linked, because it is large and no step writes to it.
  if (basename(from) === 'node_modules') symlinkSync(from, to);
  else cpSync(from, to, { recursive: true });
}
