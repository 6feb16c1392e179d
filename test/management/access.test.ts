import { describe, expect, test } from 'vitest';
import { routesOf } from '../../src/management/routes/index.ts';
import { DEFAULT_HTTP_SETTINGS } from '../../src/management/settings.ts';
import { clientFor } from '../support/stage.ts';
import { ALL_RIGHTS, apiStage } from './api.ts';
import { EXAMPLES, type Right, ROWS, type Row, TAGS, type Tag, WAITING_SHOVEL } from './route-table.ts';

const CALLER = 'caller:secret';
const SUCCESS = 'success';

/** `shop` is the caller's vhost, and `hidden` is its twin, in which the caller has no permissions. */
function definitionsFor(tag: Tag, rights: object) {
  const inBoth = (...items: object[]) =>
    ['shop', 'hidden'].flatMap((vhost) => items.map((item) => ({ vhost, ...item })));
  const policy = { pattern: '^x', definition: { 'max-length': 1 } };
  const binding = { source: 'orders', routing_key: 'new' };
  return {
    vhosts: ['shop', 'hidden'].map((name) => ({ name, metadata: { protected_from_deletion: false } })),
    users: [
      { name: 'caller', password: 'secret', tags: [tag] },
      { name: 'other', password: 'secret', tags: [], limits: { 'max-connections': 9 } },
    ],
    permissions: [{ user: 'caller', vhost: 'shop', ...rights }, ...inBoth({ user: 'other', ...ALL_RIGHTS })],
    topic_permissions: inBoth({ user: 'other', exchange: 'orders', write: '.*', read: '.*' }),
    global_parameters: [{ name: 'thing', value: 1 }],
    policies: inBoth({ name: 'thing', ...policy }),
    parameters: inBoth(
      { component: 'operator_policy', name: 'thing', value: policy },
      { component: 'shovel', name: 'thing', value: WAITING_SHOVEL },
      { component: 'vhost-limits', name: 'limits', value: { 'max-connections': 9 } },
    ),
    exchanges: inBoth({ name: 'orders', type: 'topic', durable: true }),
    queues: inBoth(
      { name: 'jobs', durable: true },
      { name: 'events', durable: true, arguments: { 'x-queue-type': 'stream' } },
    ),
    bindings: inBoth(
      { ...binding, destination: 'jobs', destination_type: 'queue' },
      { ...binding, destination: 'amq.fanout', destination_type: 'exchange' },
    ),
  };
}

async function stageFor(tag: Tag, rights: object = ALL_RIGHTS) {
  const definitions = definitionsFor(tag, rights);
  const api = await apiStage({ definitions });
  const { node } = await api.get('/overview');
  const connect = async (user: string, vhost: string) => {
    const client = await clientFor(`${api.url.replace('guest:guest', `${user}:secret`)}/${vhost}`);
    const [{ name }] = await api.get(`/connections/username/${user}`);
    return { client, name: name as string };
  };
  const stranger = await connect('other', 'hidden');
  await stranger.client.consume('jobs', () => {});
  let own = await connect('caller', 'shop');

  /** As the caller. What it changes is put back. */
  async function attempt(
    [route, , details]: Row,
    examples: Record<string, string> = {},
    login: string | null = CALLER,
  ) {
    const line = route.replace(' ', ' /api').replace(/:(\w+)/g, (_, parameter) => {
      const example = examples[parameter] ?? details?.with?.[parameter] ?? EXAMPLES[parameter];
      if (example === undefined) throw new Error(`${route} has no example for :${parameter}`);
      const blanks = { CONNECTION: own.name, NODE: node, PORT: new URL(api.url).port };
      return encodeURIComponent(example.replace(/CONNECTION|NODE|PORT/, (blank) => blanks[blank as 'NODE']));
    });
    const answer = await api.ask(line + (details?.query ?? ''), { body: details?.body, login });
    if (answer.status < 300 && !route.startsWith('GET')) {
      await api.must('POST /api/definitions', definitions);
      if ((await api.get('/connections/username/caller')).length === 0) own = await connect('caller', 'shop');
    }
    return answer;
  }
  return { api, attempt, stranger };
}

/** By route, so that one failure shows every route that is wrong. */
async function outcomes(rows: Row[], of: (row: Row) => unknown): Promise<Record<string, unknown>> {
  const byRoute: Record<string, unknown> = {};
  for (const row of rows) byRoute[row[0]] = await of(row);
  return byRoute;
}

const verdictOf = ({ status }: { status: number }) => (status < 300 ? SUCCESS : status);

test('the table has one row for every route', () => {
  const routes = routesOf({ settings: DEFAULT_HTTP_SETTINGS }).map(([verb, path]) => `${verb} ${path}`);
  expect(ROWS.map(([route]) => route).sort()).toEqual(routes.sort());
});

test.each([null, 'caller:wrong'])('every route refuses the login %s', async (login) => {
  const { attempt } = await stageFor('administrator');
  const seen = await outcomes(ROWS, async (row) => verdictOf(await attempt(row, {}, login)));
  expect(seen).toEqual(await outcomes(ROWS, () => 401));
});

test.each(TAGS)('the tag %s opens its routes and no others', async (tag) => {
  const { attempt } = await stageFor(tag);
  const seen = await outcomes(ROWS, async (row) => verdictOf(await attempt(row)));
  expect(seen).toEqual(
    await outcomes(ROWS, ([, tags, details]) => (tags.includes(tag) ? (details?.answer ?? SUCCESS) : 401)),
  );
});

test.each<Right>(['configure', 'write', 'read'])('without %s, just the routes that need it refuse', async (right) => {
  const { attempt } = await stageFor('administrator', { ...ALL_RIGHTS, [right]: '' });
  const rows = ROWS.filter(([route]) => route.includes(':vhost'));
  const seen = await outcomes(rows, async (row) => verdictOf(await attempt(row)));
  const expected = await outcomes(rows, ([, , { needs = [], refusal = 401, answer = SUCCESS } = {}]) =>
    needs.includes(right) ? refusal : answer,
  );
  expect(seen).toEqual(expected);
});

describe.each<Tag>(['management', 'policymaker', 'monitoring'])('with the tag %s', (tag) => {
  test("another's vhost can be neither read nor changed", async () => {
    const { attempt } = await stageFor(tag);
    const rows = ROWS.filter(([route]) => route.includes(':vhost'));
    const seen = await outcomes(rows, async (row) => {
      const answer = await attempt(row, { vhost: 'hidden' });
      return answer.status === 401 || answer.text === '[]' ? 'nothing' : verdictOf(answer);
    });
    expect(seen).toEqual(
      await outcomes(rows, ([, , details]) => (tag === 'monitoring' && details?.overseen ? SUCCESS : 'nothing')),
    );
  });

  test("another's vhost is named only where the tag oversees the whole broker", async () => {
    const { attempt } = await stageFor(tag);
    const naming: string[] = [];
    for (const row of ROWS.filter(([route]) => route.startsWith('GET'))) {
      if ((await attempt(row)).text.includes('hidden')) naming.push(row[0]);
    }
    const overseen = ['channels', 'connections', 'consumers', 'nodes', 'nodes/:name', 'vhost-limits', 'vhosts'].map(
      (path) => `GET /${path}`,
    );
    expect(naming.sort()).toEqual(tag === 'monitoring' ? overseen : []);
  });

  test("another's connection cannot be closed, and only monitoring sees it", async () => {
    const { api, stranger } = await stageFor(tag);
    const statusOf = (line: string) => api.statusOf(line, { login: CALLER });
    for (const path of [`/api/connections/${encodeURIComponent(stranger.name)}`, '/api/connections/username/other']) {
      expect(await statusOf(`GET ${path}`)).toBe(tag === 'monitoring' ? 200 : 401);
      expect(await statusOf(`DELETE ${path}`)).toBe(401);
    }
    expect(await stranger.client.depth('jobs')).toBe(0);
  });
});

test("the overview counts only a user's own vhosts", async () => {
  const { api } = await stageFor('management');
  const { json } = await api.ask('GET /api/overview', { login: CALLER });
  expect(json.object_totals).toMatchObject({ queues: 2, connections: 1, consumers: 0 });
});

test('an administrator sees every vhost, but needs permissions for its messages', async () => {
  const { attempt } = await stageFor('administrator');
  const rows = ROWS.filter(([, , details]) => details?.needs);
  const seen = await outcomes(rows, async (row) => verdictOf(await attempt(row, { vhost: 'hidden' })));
  expect(seen).toEqual(await outcomes(rows, () => 401));
  expect((await attempt(['GET /queues/:vhost', []], { vhost: 'hidden' })).json).toMatchObject([
    { name: 'events' },
    { name: 'jobs' },
  ]);
});
