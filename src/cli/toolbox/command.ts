// The command line of `leveret messages`. The code that does the work is loaded on demand.
import { Command, Option } from 'commander';
import { errorText } from '../../runtime/startup-error.ts';
import { nodeOption, urlOption, vhostOption } from '../broker-options.ts';
import { countUpTo } from '../counts.ts';
import { addCondition, addIds, type Flags, parseOffset, parseRate, parseSince, parseWholeNumber } from './flags.ts';
import { EXIT_CODE, type Outcome } from './outcome.ts';

const FILTER_HELP = `
A condition is a field, one of = != ~ !~ < <= > >=, and a value. All conditions must hold.
  --where header.tenant=acme --where 'age>1h' --where 'body.error~timeout|refused'
Fields: header.NAME, body, body.PATH, routing_key, exchange, age, size, state, delivery_count,
  death.reason, death.queue, death.count, and properties such as message_id and type.`;

const EXIT_HELP = `
Exit codes: 0 done, 1 not all was done, 2 failed and changed nothing, 3 unknown, 130 interrupted.`;

const parseCount = countUpTo(Number.MAX_SAFE_INTEGER);

export function messagesCommand(): Command {
  const messages = new Command('messages')
    .description('find, count, move, copy, delete, replay, export and import messages')
    .addHelpText('afterAll', EXIT_HELP)
    // Commander's own code for a wrong flag is 1, which here means that a part was done.
    .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : EXIT_CODE.failed));

  const command = (usage: string, description: string): Command =>
    messages
      .command(usage)
      .description(description)
      .addOption(urlOption('this machine').env('LEVERET_HTTP_URL'))
      .addOption(nodeOption())
      .addOption(vhostOption())
      .option('-q, --quiet', 'show no progress');
  const selecting = (usage: string, description: string, limit = 'stop after so many messages'): Command =>
    command(usage, description)
      .option('-w, --where <condition>', 'only the messages that meet it; may be repeated', addCondition)
      .option('--id <ids>', "only these, by the ids that 'list' shows, with commas; may be repeated", addIds)
      .option('-n, --limit <count>', limit, parseCount)
      .addHelpText('after', FILTER_HELP);
  const reading = (usage: string, description: string, limit?: string): Command =>
    withPositions(selecting(usage, description, limit)).option('--delayed', 'read the delayed exchange of this name');
  const changing = (usage: string, description: string): Command =>
    selecting(usage, description)
      .option('--rate <count>', 'at most so many messages a second', parseRate)
      .option('--dry-run', 'say what would be done, and change nothing')
      .option('--json', "print the job's report as JSON");
  const jobs = () => import('./jobs.ts');

  reading('list <queue>', 'show messages, and change nothing', 'show at most so many (default: 50)')
    .option('--json', 'print each whole message as a line of JSON')
    .action((name: string, flags: Flags) => run(async () => (await import('./list.ts')).list(name, flags)));
  reading('count <queue>', 'count messages, and change nothing')
    .option('--by <field>', 'count for each value of a field')
    .option('--json', "print the job's report as JSON")
    .action((name: string, flags: Flags) => run(async () => (await jobs()).runJob('count', name, flags)));
  changing('move <from> <to>', 'move messages to another queue').action((from: string, to: string, flags: Flags) =>
    run(async () => (await jobs()).runJob('move', from, { ...flags, to })),
  );
  withPositions(changing('copy <from> <to>', 'copy messages to another queue')).action(
    (from: string, to: string, flags: Flags) => run(async () => (await jobs()).runJob('copy', from, { ...flags, to })),
  );
  changing('delete <queue>', 'delete messages')
    .option('--all', 'needed to delete without --where or --id')
    .action((name: string, flags: Flags) => run(async () => (await jobs()).runJob('delete', name, flags)));
  changing('replay <queue>', 'send dead letters back to where they died')
    .option('--to <queue>', 'send them to this queue instead')
    .action((name: string, flags: Flags) => run(async () => (await jobs()).runJob('replay', name, flags)));
  reading('export <queue> <file>', 'write messages as JSON Lines, and change nothing; - is standard output')
    .option('--replace', 'write over an earlier export')
    .action((name: string, file: string, flags: Flags) =>
      run(async () => (await import('./export.ts')).exportTo(name, file, flags)),
    );
  command('import <file>', "put an export's messages into the vhosts and queues that it names; - is standard input")
    .option('--queue <name>', 'put them all into this queue')
    .option('--from-line <number>', 'go on with an import that has stopped', parseCount)
    .option('--dry-run', 'only check the file')
    .action((file: string, flags: Flags) => run(async () => (await import('./import.ts')).importFrom(file, flags)));
  command('jobs', 'list the jobs that run, and the latest that have ended')
    .option('--json', 'print each as a line of JSON')
    .action((flags: Flags) => run(async () => (await jobs()).listJobs(flags)));
  command('cancel <id>', 'end a job; what it has done stays done')
    .option('--json', "print the job's report as JSON")
    .action((id: string, flags: Flags) => run(async () => (await jobs()).cancelJob(id, flags)));
  return messages;
}

function withPositions(command: Command): Command {
  const since = new Option('--since <time>', 'in a stream, start at an age such as 2h, or at a time');
  return command
    .option('--offset <n>', 'in a stream, start at this offset, first or last; else pass over so many', parseOffset)
    .addOption(since.argParser(parseSince).conflicts('offset'))
    .option('--partition <n>', 'in a stream, read only this partition', parseWholeNumber);
}

async function run(work: () => Promise<Outcome>): Promise<void> {
  try {
    process.exitCode = EXIT_CODE[await work()];
  } catch (error) {
    (await import('./words.ts')).warn(`leveret: ${errorText(error)}`);
    process.exitCode = EXIT_CODE.failed;
  }
}
