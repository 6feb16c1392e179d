// npm run compat -- cluster [--rounds N]: three nodes carry confirmed traffic through one fault after another.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { LEASE_MS } from '../../src/storage/engines/postgres/lease.ts';
import { check, type Outcome, passed, report } from '../report.ts';
import { checkAudit, startAudit } from './audit.ts';
import { type NodeProcess, TestCluster } from './test-cluster.ts';
import { Traffic } from './traffic.ts';

const VHOSTS = ['/', 'second', 'third'];

/** `served` resolves once every vhost confirms again. */
type Fault = (owner: NodeProcess, served: () => Promise<unknown>, cluster: TestCluster) => Promise<unknown>;

const FAULTS: Record<string, Fault> = {
  'the owner is killed': async (owner, served) => {
    await owner.end('SIGKILL');
    await served();
    await owner.start();
  },
  'the owner is paused past its lease': async (owner, served) => {
    owner.signal('SIGSTOP');
    await Promise.all([sleep(LEASE_MS), served()]);
    owner.signal('SIGCONT');
  },
  "the owner's database link is cut": async (owner, served) => {
    for (const proxy of owner.proxies) proxy.cut();
    await Promise.all([sleep(LEASE_MS), served()]);
    for (const proxy of owner.proxies) proxy.restore();
  },
  'the primary is killed and the standby promoted': (_owner, _served, cluster) => cluster.failOver(),
};

async function* play(rounds: number): AsyncGenerator<Outcome> {
  const cluster = await TestCluster.start(3, { withProxies: true });
  const traffics: Traffic[] = [];
  try {
    const [first] = cluster.nodes as [NodeProcess];
    for (const vhost of VHOSTS.slice(1)) await first.api('PUT', `/vhosts/${vhost}`);
    await startAudit(cluster.primary);
    traffics.push(...VHOSTS.map((vhost) => new Traffic(cluster.nodes.map((node) => node.urlOf(vhost)))));
    const served = () => Promise.all(traffics.map((traffic) => traffic.untilConfirmed()));
    const faults = Object.entries(FAULTS);

    for (let round = 0; round < rounds; round++) {
      const [name, fault] = faults[round % faults.length] as [string, Fault];
      const owner = await cluster.ownerOf(VHOSTS[round % VHOSTS.length] as string);
      await served();
      await fault(owner, served, cluster);
      await served();
      yield passed(`round ${round + 1}: service is back after ${name}`);
    }
    await cluster.ownerOf('/');
    for (const [index, traffic] of traffics.entries()) {
      const outcome = await check('', () => traffic.finish());
      yield {
        ...outcome,
        name: `vhost ${VHOSTS[index]}: none of ${traffic.confirmed.length} confirmed messages is lost`,
      };
    }
    yield passed(await checkAudit(cluster.primary));
    yield await check('no node ended by itself, or logged a bug', () =>
      assert.deepEqual(
        cluster.nodes.flatMap(({ faults }) => faults),
        [],
      ),
    );
  } finally {
    await cluster.stop();
    await Promise.all(traffics.map((traffic) => traffic.stop()));
  }
}

const { values } = parseArgs({ options: { rounds: { type: 'string', default: String(Object.keys(FAULTS).length) } } });
await report(play(Number(values.rounds)));
