import { InvalidArgumentError, Option } from 'commander';
import { nodeOption, urlOption, vhostOption } from '../broker-options.ts';

export interface Options {
  readonly url?: string;
  readonly node?: string;
  readonly vhost?: string;
  /** In seconds. */
  readonly timeout?: number;
  readonly formatter?: string;
  readonly quiet?: true;
  readonly silent?: true;
  readonly tableHeaders?: boolean;
  readonly applyTo?: string;
  readonly priority?: string;
  readonly onlyDown?: true;
  readonly description?: string;
  readonly tags?: string;
  readonly defaultQueueType?: string;
  readonly user?: string;
  readonly preHashedPassword?: true;
  readonly ifEmpty?: true;
  readonly ifUnused?: true;
  readonly global?: true;
  readonly minimal?: true;
  readonly protectedFromDeletion?: string;
  readonly wait?: boolean;
  readonly idempotent?: true;
  readonly limit?: number;
  /** In milliseconds. */
  readonly perConnectionDelay?: number;
  readonly format?: string;
  readonly skipIfUnchanged?: true;
  readonly unit?: string;
  readonly within?: string;
  readonly address?: string;
  readonly online?: true;
  readonly offline?: true;
  readonly local?: true;
  readonly all?: true;
}

export const BROKER_OPTIONS = [
  urlOption('this machine').env('LEVERET_HTTP_URL'),
  nodeOption('-n, --node <name>').env('RABBITMQ_NODENAME'),
  vhostOption(),
  new Option('-t, --timeout <seconds>', 'how long to wait (default: 60, or 300 for a start)').argParser(parseTimeout),
];

export const OUTPUT_OPTIONS = [
  new Option('-q, --quiet', 'print no progress lines'),
  new Option('-s, --silent', 'print no progress lines and no table headers'),
  new Option('--no-table-headers', 'print no table headers'),
  new Option('--formatter <name>', 'the output format').choices(['json', 'csv', 'table', 'string', 'pretty_table']),
];

/** Scripts pass these options of RabbitMQ's tools, which change nothing here. */
export const IGNORED_OPTIONS = [
  '--erlang-cookie <cookie>',
  '-P, --pid <pid>',
  '-l, --longnames',
  '--wait',
  '--force',
  '-o, --opt-in',
  '--experimental',
  '-v, --verbose',
  '--table-headers',
  '-E, --enabled',
  '--explicitly-enabled',
  '--implicitly-enabled',
].map((flags) => new Option(flags).hideHelp());

/** The options that only some commands read. Each of those commands lists them, for its help. */
export const COMMAND_OPTIONS = {
  applyTo: new Option(
    '--apply-to <kind>',
    'queues, exchanges, classic_queues, quorum_queues or streams (default: all)',
  ),
  priority: new Option('--priority <number>', 'the matching policy with the highest priority applies (default: 0)'),
  description: new Option('-d, --description <text>', "the vhost's description"),
  tags: new Option('--tags <a,b>', "the vhost's tags"),
  defaultQueueType: new Option('--default-queue-type <type>', 'classic, quorum or stream'),
  user: new Option('--user <name>', 'the user (default: guest)'),
  preHashedPassword: new Option('--pre-hashed-password', 'the password is a hash from hash_password'),
  onlyDown: new Option('--only-down', 'only the links that are not connected'),
  ifEmpty: new Option('-e, --if-empty', 'only if the queue has no messages'),
  ifUnused: new Option('-u, --if-unused', 'only if the queue has no consumers'),
  global: new Option('--global', 'for all vhosts or users'),
  minimal: new Option('-m, --minimal', 'print only the names'),
  protectedFromDeletion: new Option('--protected-from-deletion <flag>', 'whether deleting it is refused').choices([
    'true',
    'false',
  ]),
  wait: new Option('--no-wait', 'do not wait for the process to end'),
  idempotent: new Option('--idempotent', 'succeed if no broker is running'),
  limit: new Option('--limit <count>', 'close at most this many (default: all)').argParser(parseCount),
  perConnectionDelay: new Option('--per-connection-delay <ms>', 'wait this long between two').argParser(parseCount),
  format: new Option('--format <format>', "the file's format; Erlang's binary one is not read").choices(['json']),
  skipIfUnchanged: new Option(
    '--skip-if-unchanged',
    'do nothing if the last import with this option had the same file',
  ),
  unit: new Option('--unit <unit>', 'bytes, mb, mib, gb or gib for sizes; days, weeks, months or years for time'),
  within: new Option('--within <count>', 'how many units of time (default: 1 week)'),
  address: new Option('-a, --address <host>', 'the address to connect to'),
  online: new Option('--online', 'the queues that are running'),
  offline: new Option('--offline', 'the queues that are not running'),
  local: new Option('--local', 'the queues on this node'),
  all: new Option('--all', 'every plugin'),
} satisfies Partial<Record<keyof Options, Option>>;

function parseCount(text: string): number {
  if (/^\d{1,9}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number.');
}

function parseTimeout(text: string): number {
  if (text === 'infinity') return Infinity;
  if (/^\d+$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a number of seconds, or infinity.');
}
