import { Command } from 'commander';
import { errorText } from '../runtime/startup-error.ts';
import { chosenVhost, nodeOption, urlOption, vhostOption } from './broker-options.ts';
import { countUpTo } from './counts.ts';

interface WhyFlags {
  readonly vhost?: string;
  readonly url?: string;
  readonly node?: string;
  readonly queue?: string;
  readonly maxSearched?: number;
  readonly json?: true;
}

interface Answer {
  readonly known: boolean;
  readonly sentences: string[];
  readonly search: { readonly stopped_by: string | null };
}

/** As for `grep`, so that a script can tell an id that is unknown from a broker that is down. */
const EXIT_CODE = { known: 0, unknown: 1, failed: 2 };

export function whyCommand(): Command {
  return new Command('why')
    .description('tell where a message is, or what became of it')
    .argument('<id>', 'its message id or correlation id')
    .addOption(urlOption('this machine').env('LEVERET_HTTP_URL'))
    .addOption(nodeOption())
    .addOption(vhostOption())
    .option('--queue <name>', 'search only this queue')
    .option(
      '--max-searched <count>',
      'how many messages to search at most (default: 1000000)',
      countUpTo(Number.MAX_SAFE_INTEGER),
    )
    .option('--json', 'print the answer as JSON')
    .action(async (id: string, flags: WhyFlags) => {
      process.exitCode = await ask(id, flags).catch((error) => {
        console.error(`leveret: ${errorText(error)}`);
        return EXIT_CODE.failed;
      });
    });
}

async function ask(id: string, flags: WhyFlags): Promise<number> {
  const { queue, maxSearched, json, node, url } = flags;
  const vhost = chosenVhost(flags) ?? '/';
  const [{ ApiClient, path }, { printable }] = await Promise.all([
    import('./ctl/api-client.ts'),
    import('./ctl/output.ts'),
  ]);
  // A search takes as long as its queues are deep. Ctrl-C ends it on the broker too.
  const api = await ApiClient.find({ node, url, timeoutMs: Infinity }, process.env);
  if (!(await api.getIfExists(path`/losses/${vhost}?limit=0`))) throw new Error(`there is no vhost '${vhost}'`);
  const query = new URLSearchParams({ id });
  if (queue !== undefined) query.set('queue', queue);
  if (maxSearched !== undefined) query.set('max_searched', String(maxSearched));
  const { body } = await api.send('GET', `${path`/why/${vhost}`}?${query}`);
  const { known, sentences, search }: Answer = JSON.parse(body);
  console.log(json ? body : sentences.map(printable).join('\n'));
  if (search.stopped_by === 'searched') console.error('To search further, use --queue or --max-searched.');
  return known ? EXIT_CODE.known : EXIT_CODE.unknown;
}
