import { unescape as percentDecoded } from 'node:querystring';
import { Api } from '../links/migration/api.ts';
import { type MigrationOptions, migrate } from '../links/migration/migration.ts';
import { type QueueCounts, Report } from '../links/migration/report.ts';
import { type AmqpUri, parseAmqpUri } from '../protocols/amqp091/client/uri.ts';
import { InvalidInput } from '../runtime/invalid-input.ts';
import { errorText } from '../runtime/startup-error.ts';
import { chosenVhost, isAmqpUrl, parseBrokerUrl } from './broker-options.ts';
import { ApiClient, basicAuth } from './ctl/api-client.ts';
import { printable } from './ctl/output.ts';
import { reportLines } from './migrate-report.ts';
import { progressPrinter } from './progress.ts';

export interface MigrateFlags {
  readonly from: string;
  readonly fromApi: string;
  readonly url?: string | undefined;
  readonly node?: string;
  readonly vhost?: string;
  readonly copy?: true;
  readonly allowLoss?: true;
  readonly dryRun?: true;
  readonly quiet?: true;
}

const EXIT_CODES = { complete: 0, stopped: 1, incomplete: 2 };
/** A broker with many queues takes long to export or import its definitions. */
const TIMEOUT_MS = 300_000;
/** RabbitMQ's figures lag by 5 s, so the connection of a run that was killed shows for a while. */
const RELEASE_WAIT_MS = 15_000;

/** Resolves with the exit code. */
export async function runMigration(flags: MigrateFlags): Promise<number> {
  const report = new Report();
  const print = (): void => {
    for (const line of reportLines(report, flags.dryRun === true)) console.log(line);
  };
  try {
    await migrate(await optionsOf(flags), report);
  } catch (error) {
    if (report.hasImported) print();
    const advice = report.hasImported ? ' Run the same command again to go on.' : '';
    console.error(`leveret: the migration stopped: ${printable(errorText(error)).replace(/\.$/, '')}.${advice}`);
    return EXIT_CODES.stopped;
  }
  print();
  return report.problems.length > 0 ? EXIT_CODES.incomplete : EXIT_CODES.complete;
}

async function optionsOf({
  from,
  fromApi,
  url,
  node,
  vhost,
  copy,
  allowLoss,
  dryRun,
  quiet,
}: MigrateFlags): Promise<MigrationOptions> {
  const sourceUri = sourceUriOf(from);
  const sourceApi = apiOf('the source', sourceClientOf(fromApi, sourceUri), true);
  const target = await ApiClient.find({ url, node, timeoutMs: TIMEOUT_MS }, process.env);
  const progress = progressPrinter();
  const onProgress = ({ vhost, name, found, brought }: QueueCounts): void => {
    if (!quiet && brought > 0)
      progress(printable(`Queue '${name}' in vhost '${vhost}': ${brought} of ${found || '?'}`));
  };
  return {
    sourceUri,
    sourceApi,
    targetApi: apiOf('Leveret', target, Boolean(parseBrokerUrl(url ?? '')?.username)),
    vhost: vhost ?? chosenVhost({ url: from }),
    isCopy: copy === true,
    isDryRun: dryRun === true,
    allowsLoss: allowLoss === true,
    releaseWaitMs: RELEASE_WAIT_MS,
    onProgress,
  };
}

function sourceUriOf(text: string): AmqpUri {
  try {
    const uri = parseAmqpUri(text);
    if (!uri.address) throw new InvalidInput('it names no host');
    return uri;
  } catch (error) {
    throw new InvalidInput(`--from: ${errorText(error)}`);
  }
}

/** Without a login of its own, the API gets the one of `--from`. */
function sourceClientOf(text: string, { username = 'guest', password = 'guest' }: AmqpUri): ApiClient {
  const url = parseBrokerUrl(text);
  // An unescaped / or # in a password would make a part of it the host, which errors show.
  if (!url || isAmqpUrl(url) || `${url.pathname}${url.search}${url.hash}`.includes('@'))
    throw new InvalidInput(
      '--from-api must be like http://user:password@host:15672, with the password percent-encoded',
    );
  const login = url.username
    ? basicAuth(percentDecoded(url.username), percentDecoded(url.password))
    : basicAuth(username, password);
  url.pathname = url.pathname.replace(/\/api\/?$/, '');
  return new ApiClient(`rabbit@${url.hostname}`, url, login, { timeout: TIMEOUT_MS });
}

function apiOf(name: string, client: ApiClient, hasPassword: boolean): Api {
  return new Api(name, (method, route, body) => client.attempt(method, route, body), hasPassword);
}
