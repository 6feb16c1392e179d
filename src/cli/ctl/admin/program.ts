// `leveret admin`, with the everyday commands of rabbitmqadmin.
import { InvalidInput } from '../../../runtime/invalid-input.ts';
import { VERSION } from '../../../runtime/version.ts';
import { CommandError } from '../errors.ts';
import { printable } from '../output.ts';
import { changeCommands } from './changes.ts';
import { type AdminCommand, Refused } from './command.ts';
import { parseCommandLine } from './command-line.ts';
import { clientOf } from './connection.ts';
import { checkFormat } from './formats.ts';
import { listCommands } from './lists.ts';
import { OPTIONS, withDefaults } from './options.ts';
import { transferCommands } from './transfers.ts';

const COMMANDS = new Map(Object.entries({ ...listCommands, ...changeCommands, ...transferCommands }));

/** Returns the exit code. */
export async function runAdmin(args: string[]): Promise<number> {
  try {
    await run(args);
    return 0;
  } catch (error) {
    if (error instanceof InvalidInput) console.error(`ERROR: ${printable(error.message)}`);
    else if (error instanceof Refused || error instanceof CommandError)
      console.error(`*** ${printable(error.message)}`);
    else throw error;
    return 1;
  }
}

async function run(args: string[]): Promise<void> {
  const { options: given, command, fields, words } = parseCommandLine(args, COMMANDS);
  if (given.help) return console.log(help());
  if (given.version) return console.log(`rabbitmqadmin (Leveret ${VERSION})`);
  if (!command) throw new InvalidInput("no command is given. 'help' lists them all");
  const missing = command.required?.split(' ').find((name) => fields[name] === undefined);
  if (missing) throw new InvalidInput(`the argument "${missing}" is required`);

  const options = await withDefaults(given, process.env);
  checkFormat(options);
  const vhost = fields.vhost ?? options.vhost ?? options.declare_vhost ?? '/';
  const announce = (line: string): void => void (options.quiet === 'true' || console.log(printable(line)));
  await command.run({ api: await clientOf(options, process.env), options, vhost, fields, words, announce });
}

function help(): string {
  const assigned = (names = ''): string => names.replace(/\w+/g, '$&=');
  const usageOf = ({ words, required, optional }: AdminCommand): string =>
    words ?? `${assigned(required)} ${optional ? `[${assigned(optional)}]` : ''}`.trim();
  const options = Object.entries(OPTIONS).map(([name, { short, isFlag, help }]) => {
    const flags = `${short ? `-${short}, ` : ''}--${name.replaceAll('_', '-')}${isFlag ? '' : ' <value>'}`;
    return `  ${flags.padEnd(36)} ${help}`;
  });
  return [
    'Usage: leveret admin [options] <command> [name=value...]',
    "As in rabbitmqadmin 2, 'declare queue name=jobs' may be written 'queues declare --name jobs'.",
    '\nOptions:',
    ...options,
    '\nCommands:',
    ...[...COMMANDS].map(([name, command]) => `  ${name} ${usageOf(command)}`.trimEnd()),
  ].join('\n');
}
