// The command line of `rabbitmq-server`: Leveret's flags, Erlang's arguments, and words that RabbitMQ passes over.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Command } from 'commander';
import { loadConfiguration } from './config/configuration.ts';

const DETACHED = '-detached';

/** Runs `start` with Leveret's flags. The Erlang arguments reach it in their variable. */
export async function runServer(start: Command, args: string[]): Promise<void> {
  const attached = args.filter((arg) => arg !== DETACHED);
  const { flags, erlang } = sorted(start, attached);
  const { env } = process;
  if (erlang.length > 0) env.LEVERET_ERLANG_ARGS = erlang.join(' ');
  if (args.includes(DETACHED)) start.action((given) => detach(given, flags));
  await start.parseAsync(flags, { from: 'user' });
}

function sorted(start: Command, args: string[]): { flags: string[]; erlang: string[] } {
  const [flags, erlang]: [string[], string[]] = [[], []];
  const takesValue = (arg = ''): boolean => start.options.some(({ long, required }) => long === arg && required);
  for (const [index, arg] of args.entries()) {
    if (/^(--|-h$)/.test(arg) || takesValue(args[index - 1])) flags.push(arg);
    else erlang.push(/^[^'"]*\s[^'"]*$/.test(arg) ? `'${arg}'` : arg);
  }
  return { flags, erlang };
}

async function detach(given: object, flags: string[]): Promise<void> {
  // The broker will have no output, so faults in its configuration are reported from here.
  await loadConfiguration(given, process.env);
  const command = [...process.execArgv, process.argv[1] as string, ...flags];
  const child = spawn(process.execPath, command, { detached: true, stdio: 'ignore' });
  await once(child, 'spawn');
  child.unref();
}
