import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import { describeEvent, type TraceEvent } from '../core/trace/event.ts';
import { errorText } from '../runtime/startup-error.ts';

interface TraceFlags {
  readonly vhost: string;
  readonly url?: string;
  readonly node?: string;
  readonly queue?: string;
  readonly json?: true;
}

interface Page {
  readonly enabled: boolean;
  readonly last: number;
  readonly events: TraceEvent[];
}

const POLL_MS = 100;
const PAGE_EVENTS = 10_000;
const PATIENCE_MS = 10_000;

export function traceCommand(): Command {
  return new Command('trace')
    .description("follow each message's life in a running broker; a trace that is off is on meanwhile")
    .option('-p, --vhost <name>', 'the vhost', '/')
    .option('--queue <name>', 'only what happens in this queue')
    .option(
      '--url <url>',
      "the broker's HTTP port, as http://user:password@host:15672 (default: the one on this machine)",
    )
    .option('-n, --node <name>', 'which of several brokers on this machine')
    .option('--json', 'print each event as a line of JSON')
    .action((flags: TraceFlags) =>
      follow(flags).catch((error) => {
        console.error(`leveret: ${errorText(error)}`);
        process.exitCode = 1;
      }),
    );
}

async function follow({ vhost, queue, json, node, url = process.env.LEVERET_HTTP_URL }: TraceFlags): Promise<void> {
  const [{ Remote, path }, { printable }] = await Promise.all([import('./ctl/remote.ts'), import('./ctl/output.ts')]);
  const remote = await Remote.find({ node, url, timeoutMs: PATIENCE_MS }, process.env);
  const route = path`/trace/${vhost}`;
  let isWanted = true;
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => (isWanted = false));

  const before = await remote.lookUp<Page>(`${route}?limit=0`);
  if (!before) throw new Error(`there is no vhost '${vhost}'`);
  if (!before.enabled) await remote.send('PUT', route, { enabled: true });
  console.error(`Following the trace of vhost '${vhost}'. Stop with Ctrl-C.`);
  for (let { last } = before; isWanted && process.stdout.writable; await sleep(POLL_MS)) {
    const page = await remote.get<Page>(`${route}?after=${last}&limit=${PAGE_EVENTS}`);
    if (page.last - last > PAGE_EVENTS) console.error('Some events were missed: they came faster than they were read.');
    last = page.last;
    for (const event of page.events.filter((event) => queue === undefined || event.queue === queue)) {
      console.log(
        json
          ? JSON.stringify(event)
          : printable(`${new Date(event.at).toISOString().slice(11, 23)} ${describeEvent(event)}`),
      );
    }
  }
  if (!before.enabled) await remote.send('PUT', route, { enabled: false });
}
