import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import leven from 'leven';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import { errorCode, errorText } from '../../runtime/startup-error.ts';
import { type Command, type Commands, OPTIONS, type Options } from './command.ts';
import { accessCommands } from './commands/access.ts';
import { healthCommands } from './commands/health.ts';
import { listCommands } from './commands/lists.ts';
import { pluginCommands } from './commands/plugins.ts';
import { streamCommands } from './commands/streams.ts';
import { topologyCommands } from './commands/topology.ts';
import { vhostCommands } from './commands/vhosts.ts';
import { Exit, Failure, Unreachable } from './failure.ts';
import { linesOf, type Output, printable, say } from './output.ts';
import { Remote } from './remote.ts';

const TOOLS = {
  ctl: {
    ...healthCommands,
    ...listCommands,
    ...accessCommands,
    ...vhostCommands,
    ...topologyCommands,
    ...streamCommands,
  },
  plugins: pluginCommands,
};

const DEFAULT_TIMEOUT_SECONDS = 60;
const DEFAULT_WAIT_SECONDS = 300;
const LOOK_AGAIN_MS = 100;
/** Their errors must not repeat an argument. */
const TAKE_PASSWORDS = /^(add_user|authenticate_user|change_password|hash_password)$/;

/** Returns the exit code. */
export async function runTool(tool: keyof typeof TOOLS, argv: string[]): Promise<number> {
  try {
    const { options, words } = parse(argv);
    const [name = 'help', ...args] = words;
    const json = options.formatter === 'json';
    const output =
      name === 'help' || options.help
        ? helpOf(tool, words)
        : await run(commandNamed(TOOLS[tool], name, args), options, args);
    const style = { json, headers: !options.silent && !options['no-table-headers'] };
    if (output) for (const line of linesOf(output, style)) console.log(line);
    return words.length > 0 || options.help ? 0 : Exit.usage;
  } catch (error) {
    if (!(error instanceof Failure || error instanceof InvalidInput)) throw error;
    console.error(`Error:\n${printable(error.message)}`);
    return error instanceof Failure ? error.exitCode : Exit.data;
  }
}

function parse(argv: string[]): { options: Options; words: string[] } {
  // Apart, a negative priority would be taken for an option.
  const at = argv.indexOf('--priority');
  const args = at >= 0 && /^-\d/.test(argv[at + 1] ?? '') ? argv.toSpliced(at, 2, `--priority=${argv[at + 1]}`) : argv;
  try {
    const { values, positionals } = parseArgs({ args, options: OPTIONS, allowPositionals: true });
    if (!['json', 'table', 'string', 'pretty_table', undefined].includes(values.formatter)) {
      throw new Error('the formatters are table and json');
    }
    return { options: values, words: positionals };
  } catch (error) {
    const mayBePassword =
      errorCode(error) === 'ERR_PARSE_ARGS_UNKNOWN_OPTION' && argv.some((word) => TAKE_PASSWORDS.test(word));
    const cause = mayBePassword
      ? "An option is unknown. Put '--' before a password that starts with '-'"
      : errorText(error);
    throw new Failure(Exit.usage, cause);
  }
}

function commandNamed(commands: Commands, name: string, args: string[]): Command {
  const command = Object.hasOwn(commands, name) ? commands[name] : undefined;
  if (!command) {
    const near = Object.keys(commands).find((known) => leven(known, name) <= 2);
    throw new Failure(
      Exit.usage,
      `Command '${name}' not found. ${near ? `Did you mean '${near}'?` : "'help' lists them all."}`,
    );
  }
  const wanted = command.usage.split(' ').filter(Boolean);
  const tooFew = args.length < wanted.filter((word) => word.startsWith('<')).length;
  if (tooFew || (args.length > wanted.length && !command.usage.includes('...'))) {
    throw new Failure(Exit.usage, `${tooFew ? 'not enough' : 'too many'} arguments. Usage: ${name} ${command.usage}`);
  }
  return command;
}

async function run(command: Command, options: Options, args: string[]): Promise<Output | undefined> {
  if ('runAlone' in command) return (await command.runAlone(options, ...args)) ?? undefined;
  const { env } = process;
  const timeoutMs = 1000 * secondsOf(options.timeout, command.waits ? DEFAULT_WAIT_SECONDS : DEFAULT_TIMEOUT_SECONDS);
  const whereabouts = {
    node: options.node ?? env.RABBITMQ_NODENAME,
    url: options.url ?? env.LEVERET_HTTP_URL,
    timeoutMs,
  };
  const vhost = options.vhost ?? '/';
  const isQuiet = options.quiet || options.silent || options.formatter === 'json';
  const announce = (line: string): void => void (isQuiet || console.log(printable(line)));
  for (const deadlineMs = performance.now() + timeoutMs; ; await sleep(LOOK_AGAIN_MS)) {
    try {
      const remote = await Remote.find(whereabouts, env);
      return (await command.run({ options, vhost, remote, timeoutMs, announce }, ...args)) ?? undefined;
    } catch (error) {
      if (!(error instanceof Unreachable && command.waits && performance.now() < deadlineMs)) throw error;
    }
  }
}

function secondsOf(given: string | undefined, otherwise: number): number {
  if (given === 'infinity') return Infinity;
  if (given !== undefined && !/^\d+$/.test(given)) throw new Failure(Exit.usage, '--timeout takes a number of seconds');
  return Number(given ?? otherwise);
}

/** On the commands that are named, or with none on all. */
function helpOf(tool: keyof typeof TOOLS, words: string[]): Output {
  const all = Object.entries(TOOLS[tool]);
  const named = all.filter(([name]) => words.includes(name));
  return say(
    `Usage: leveret ${tool} [-n node | --url http://user:password@host:15672] [-p vhost] [-q | -s] [--formatter json] <command>`,
    '',
    ...(named.length > 0 ? named : all).map(([name, { usage }]) => `  ${name} ${usage}`.trimEnd()),
  );
}
