// Runs RabbitMQ's tools against RabbitMQ, and Leveret under their names against Leveret.
import { join } from 'node:path';
import { absenceOf } from '../../src/cli/ctl/absent-commands.ts';
import { commandNamesOf } from '../../src/cli/ctl/tools.ts';
import { failed, type Outcome, passed } from '../report.ts';
import { onBoth, type Pair, type Side, TOOLS, type Tool } from './brokers.ts';
import { BEFORE_TRAFFIC, WITH_TRAFFIC } from './command-lines.ts';
import { EXIT_CODE_ONLY, OTHER_OUTPUT } from './differences.ts';
import { busyClient } from './traffic.ts';

const SIDE_BY_SIDE = 3;

/** A last word such as `<text` is standard input. */
async function runLine(side: Side, line: string, folder: string) {
  const [command = '', input] = line.split(' <');
  const blanks = { FILE: join(folder, `${side.name}.json`), AMQP_PORT: new URL(side.amqpUrl).port, EMPTY: '' };
  const [short = '', ...args] = command.split(' ').map((word) => blanks[word as keyof typeof blanks] ?? word);
  const tool = TOOLS.find((name) => name.endsWith(short)) as Tool;
  const { code, stdout, transcript } = await side.runTool(tool, args, input && `${input}\n`);
  const text = stdout
    .replaceAll(blanks.FILE, 'FILE')
    .replace(new RegExp(`(?<=port )${blanks.AMQP_PORT}`, 'g'), 'AMQP_PORT');
  return { code, printed: comparedPart(line, text), transcript };
}

function comparedPart(line: string, text: string): string {
  if (EXIT_CODE_ONLY.test(line)) return '';
  const [pattern] = OTHER_OUTPUT[line] ?? [];
  const rows = pattern ? (text.match(pattern) ?? []) : text.trimEnd().split('\n');
  if (rows.length === 0) throw new Error(`${line} printed nothing like ${pattern}`);
  // RabbitMQ lists in no particular order, and in JSON all rows but the first start with a comma.
  const bare = rows.map((row) => row.replace(/^,/, ''));
  return bare.sort().join('\n');
}

async function compare(pair: Pair, line: string, folder: string): Promise<Outcome> {
  const [theirs, ours] = await onBoth(pair, (side) => runLine(side, line, folder));
  const extent = EXIT_CODE_ONLY.test(line) ? '' : line in OTHER_OUTPUT ? ' and part of the output' : ' and the output';
  if (theirs.code === ours.code && theirs.printed === ours.printed)
    return passed(`${line}: exit ${ours.code}${extent}`);
  const describe = ({ code, transcript }: typeof ours) => `exit ${code}\n${transcript}`;
  return failed(line, `RabbitMQ: ${describe(theirs)}\nLeveret: ${describe(ours)}`);
}

async function* compareGroups(pair: Pair, groups: string[][], folder: string): AsyncGenerator<Outcome> {
  for (const lines of groups) {
    for (let first = 0; first < lines.length; first += SIDE_BY_SIDE) {
      yield* await Promise.all(lines.slice(first, first + SIDE_BY_SIDE).map((line) => compare(pair, line, folder)));
    }
  }
}

async function checkNoCommandIsUnknown(rabbitmq: Side, tool: Tool): Promise<Outcome> {
  const ours = tool === 'rabbitmq-plugins' ? 'plugins' : 'ctl';
  const names = (await rabbitmq.runTool(tool, ['help'])).stdout.match(/(?<=^ {3})[a-z_]+/gm) ?? [];
  const unknown = names.filter((name) => !['help', ...commandNamesOf(ours)].includes(name) && !absenceOf(ours, name));
  const name = `each of the ${names.length} commands of ${tool} is carried out, or absent for a reason`;
  return names.length > 0 && unknown.length === 0 ? passed(name) : failed(name, unknown.join(', '));
}

export async function* compareCommands(pair: Pair, folder: string): AsyncGenerator<Outcome> {
  for (const tool of TOOLS) yield await checkNoCommandIsUnknown(pair[0], tool);
  yield* compareGroups(pair, BEFORE_TRAFFIC, folder);
  const clients = await onBoth(pair, (side) => busyClient(side, 'work'));
  yield* compareGroups(pair, WITH_TRAFFIC, folder);
  // One of the commands should already have closed these clients.
  await Promise.allSettled(clients.map((client) => client.close()));
}
