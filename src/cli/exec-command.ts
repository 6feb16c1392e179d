import { Command, type Option } from 'commander';
import type { ExecFlags } from './exec.ts';
import { startCommand } from './start-command.ts';

const FREE_PORTS = 'listens on free loopback ports, and names them in AMQP_URL and LEVERET_HTTP_URL';
const IN_MEMORY = 'is a single node that stores in memory';

/** The flags of `start` that `exec` refuses, each with what its broker does instead. It takes all the others. */
const REFUSED: Record<string, string> = {
  host: FREE_PORTS,
  port: FREE_PORTS,
  'http-port': FREE_PORTS,
  'data-dir': IN_MEMORY,
  store: IN_MEMORY,
  advertise: IN_MEMORY,
};
const ALWAYS_ON = ['memory', 'dev'];

const DESCRIPTIONS: Record<string, string> = {
  clock: 'manual makes message time stand still until it is advanced',
  'remote-links': 'let shovels and federation dial other brokers',
  'log-level': 'least level to log, on standard error (default: warn until the command starts, then error)',
};

export function execCommand(): Command {
  const command = new Command('exec')
    .description('run a command with a broker of its own, named in AMQP_URL, LEVERET_URL and LEVERET_HTTP_URL')
    .usage('[options] -- <command> [arguments...]')
    .argument('<command>')
    .argument('[arguments...]')
    .option('--messages <file>', "an export of 'leveret messages' to load")
    .passThroughOptions();
  for (const option of startCommand().options) addFlag(command, option);
  return command.action(async (file: string, args: string[], flags: ExecFlags) => {
    if (file === '') command.error('error: the command must not be empty');
    await (await import('./exec.ts')).exec(file, args, flags);
  });
}

function addFlag(command: Command, option: Option): void {
  const name = option.name();
  const instead = REFUSED[name];
  const isHidden = instead !== undefined || ALWAYS_ON.includes(name);
  option.description = DESCRIPTIONS[name] ?? option.description;
  // Only a flag's own variable is read: any other is meant for the application, or for another broker.
  const variable = `LEVERET_${name.replaceAll('-', '_').toUpperCase()}`;
  // Commander takes a switch's variable for true whatever it holds.
  const isSet = option.isBoolean() ? process.env[variable] === 'true' : Boolean(process.env[variable]);
  if (!isHidden && isSet) option.env(variable);
  command.addOption(option.hideHelp(isHidden));
  if (instead === undefined) return;
  command.on(`option:${name}`, () => command.error(`error: exec takes no --${name}: its broker ${instead}`));
}
