// Shapes for a node on PostgreSQL. None may cost a lease, which would close the clients and log an error.
import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { Postgres } from '../../compat/cluster/postgres.ts';
import {
  bodyOf,
  callApi,
  checkDepth,
  consumeAll,
  declareAll,
  FANOUT,
  fanOutTo,
  importPolicies,
  namesOf,
  publishAll,
  type Shape,
} from './shape.ts';

const LINK_BYTES_PER_MS = (7 * 2 ** 20) / 1000;

async function onPostgres() {
  const postgres = await Postgres.start();
  return { store: postgres.url, port: postgres.port, cleanUp: () => postgres.stop() };
}

function forwardSlowly(from: Socket, to: Socket): void {
  let freeAtMs = 0;
  from.on('data', (chunk) => {
    to.write(chunk);
    freeAtMs = Math.max(freeAtMs, performance.now() - 2) + chunk.length / LINK_BYTES_PER_MS;
    if (freeAtMs <= performance.now()) return;
    from.pause();
    setTimeout(() => from.resume(), freeAtMs - performance.now());
  });
  from.on('error', () => {}).on('close', () => to.destroy());
}

async function overSlowLink() {
  const { store, port, cleanUp } = await onPostgres();
  const proxy = createServer({ noDelay: true }, (near) => {
    const far = connect({ host: '127.0.0.1', port, noDelay: true });
    forwardSlowly(near, far);
    forwardSlowly(far, near);
  });
  await once(proxy.listen(0, '127.0.0.1').unref(), 'listening');
  return { store: store.replace(`:${port}`, `:${(proxy.address() as AddressInfo).port}`), cleanUp };
}

export const POSTGRES_SHAPES: Shape[] = [
  {
    name: 'pg-fanout',
    description: 'On PostgreSQL, 60 × 4 KB to 4000 queues',
    prepare: onPostgres,
    async run({ client, scaled, startCounting }) {
      const publisher = await client();
      const queues = await fanOutTo(publisher, scaled(4000));
      await startCounting();
      await publishAll(publisher, 60, FANOUT, bodyOf(4000));
      await checkDepth(publisher, queues.at(-1), 60);
    },
  },
  {
    name: 'pg-slow-link',
    description: 'A message of 16 MiB is written and read over a link of 7 MiB/s to PostgreSQL',
    prepare: overSlowLink,
    async run({ client, scaled, restart }) {
      const publisher = await client();
      await declareAll(publisher, ['q']);
      await publishAll(publisher, 1, { routingKey: 'q' }, bodyOf(scaled(16 * 2 ** 20)));
      await restart();
      await consumeAll(await client(), ['q'], 1);
    },
  },
  {
    name: 'pg-vhosts',
    description: 'On PostgreSQL, 200 vhosts drain 1000 × 2 KB each at once',
    prepare: onPostgres,
    async run({ client, scaled, leveret, startCounting }) {
      const names = namesOf(scaled(200), 'v');
      const vhosts = names.map((name) => ({ name }));
      const permissions = names.map((vhost) => ({ vhost, user: 'guest', configure: '.*', write: '.*', read: '.*' }));
      await callApi(leveret, 'POST', '/definitions', { vhosts, permissions });
      await Promise.all(
        names.map(async (vhost) => {
          const publisher = await client(vhost);
          await declareAll(publisher, ['q']);
          await publishAll(publisher, 1000, { routingKey: 'q' }, bodyOf(2000));
        }),
      );
      await leveret.restart();
      await startCounting();
      await Promise.all(names.map(async (vhost) => consumeAll(await client(vhost), ['q'], 1000)));
    },
  },
  {
    name: 'pg-policies',
    description: 'On PostgreSQL, a start with 500 policies and 8000 queues',
    prepare: onPostgres,
    async run({ client, scaled, leveret, startCounting }) {
      await importPolicies(leveret, scaled(500), scaled(8000));
      await startCounting();
      await leveret.restart();
      await checkDepth(await client(), 'team0.q0', 0);
    },
  },
];
