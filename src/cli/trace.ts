import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import { describeEvent, type TraceEvent } from '../core/trace/event.ts';
import { chosenVhost, nodeOption, urlOption, vhostOption } from './broker-options.ts';
import { reportFailure } from './failure.ts';

interface TraceFlags {
  readonly vhost?: string;
  readonly url?: string;
  readonly node?: string;
  readonly queue?: string;
  readonly json?: true;
}

interface Page {
  readonly enabled: boolean;
  readonly last: number;
  readonly evicted_up_to: number;
  readonly events: TraceEvent[];
}

const POLL_MS = 100;
const PAGE_EVENTS = 10_000;
const TIMEOUT_MS = 10_000;

export function traceCommand(): Command {
  return new Command('trace')
    .description('print what happens to each message in a running broker, with tracing turned on meanwhile')
    .addOption(urlOption('this machine').env('LEVERET_HTTP_URL'))
    .addOption(nodeOption())
    .addOption(vhostOption())
    .option('--queue <name>', 'only what happens in this queue')
    .option('--json', 'print each event as a line of JSON')
    .action((flags: TraceFlags) => follow(flags).catch(reportFailure));
}

async function follow(flags: TraceFlags): Promise<void> {
  const { queue, json, node, url } = flags;
  const vhost = chosenVhost(flags) ?? '/';
  const [{ ApiClient, path }, { printable }] = await Promise.all([
    import('./ctl/api-client.ts'),
    import('./ctl/output.ts'),
  ]);
  const api = await ApiClient.find({ node, url, timeoutMs: TIMEOUT_MS }, process.env);
  const route = path`/trace/${vhost}`;
  let isRunning = true;
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => (isRunning = false));
  process.stdout.once('error', () => (isRunning = false));

  const before = await api.getIfExists<Page>(`${route}?limit=0`);
  if (!before) throw new Error(`there is no vhost '${vhost}'`);
  if (!before.enabled) await api.send('PUT', route, { enabled: true });
  console.error(`Following the trace of vhost '${vhost}'. Stop with Ctrl-C.`);
  for (let { last } = before; isRunning; await sleep(POLL_MS)) {
    const page = await api.get<Page>(`${route}?after=${last}&limit=${PAGE_EVENTS}`);
    if (page.evicted_up_to > last) console.error('Some events were missed: they came faster than they were read.');
    last = page.last;
    for (const event of page.events.filter((event) => queue === undefined || event.queue === queue)) {
      console.log(
        json
          ? JSON.stringify(event)
          : printable(`${new Date(event.at).toISOString().slice(11, 23)} ${describeEvent(event)}`),
      );
    }
  }
  if (!before.enabled) await api.send('PUT', route, { enabled: false });
}
