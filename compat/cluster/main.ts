// npm run compat -- cluster [--rounds N]: three nodes carry confirmed traffic through one fault after another.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { LEASE_MS } from '../../src/storage/engines/postgres/lease.ts';
import { check, type Outcome, passed, report } from '../report.ts';
import { checkAudit, startAudit } from './audit.ts';
import { type NodeProcess, Rig } from './rig.ts';
import { Traffic } from './traffic.ts';

const VHOSTS = ['/', 'second', 'third'];

/** `served` resolves once every vhost confirms again. */
type Fault = (owner: NodeProcess, served: () => Promise<unknown>, rig: Rig) => Promise<unknown>;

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
    for (const cable of owner.cables) cable.cut();
    await Promise.all([sleep(LEASE_MS), served()]);
    for (const cable of owner.cables) cable.mend();
  },
  'the primary is killed and the standby promoted': (_owner, _served, rig) => rig.failOver(),
};

async function* play(rounds: number): AsyncGenerator<Outcome> {
  const rig = await Rig.start(3, { withCables: true });
  const traffics: Traffic[] = [];
  try {
    const [first] = rig.nodes as [NodeProcess];
    for (const vhost of VHOSTS.slice(1)) await first.api('PUT', `/vhosts/${vhost}`);
    await startAudit(rig.primary);
    traffics.push(...VHOSTS.map((vhost) => new Traffic(rig.nodes.map((node) => node.urlOf(vhost)))));
    const served = () => Promise.all(traffics.map((traffic) => traffic.flows()));
    const faults = Object.entries(FAULTS);

    for (let round = 0; round < rounds; round++) {
      const [name, fault] = faults[round % faults.length] as [string, Fault];
      const owner = await rig.ownerOf(VHOSTS[round % VHOSTS.length] as string);
      await served();
      await fault(owner, served, rig);
      await served();
      yield passed(`round ${round + 1}: service is back after ${name}`);
    }
    await rig.ownerOf('/');
    for (const [index, traffic] of traffics.entries()) {
      const outcome = await check('', () => traffic.finish());
      yield {
        ...outcome,
        name: `vhost ${VHOSTS[index]}: none of ${traffic.confirmed.length} confirmed messages is lost`,
      };
    }
    yield passed(await checkAudit(rig.primary));
    yield await check('no node ended by itself, or logged a bug', () =>
      assert.deepEqual(
        rig.nodes.flatMap(({ faults }) => faults),
        [],
      ),
    );
  } finally {
    await rig.stop();
    await Promise.all(traffics.map((traffic) => traffic.stop()));
  }
}

const { values } = parseArgs({ options: { rounds: { type: 'string', default: String(Object.keys(FAULTS).length) } } });
await report(play(Number(values.rounds)));
