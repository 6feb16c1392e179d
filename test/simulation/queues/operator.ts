import assert from 'node:assert/strict';
import { FULL_RIGHTS, type User } from '../../../src/auth/user.ts';
import type { Broker } from '../../../src/core/broker/broker.ts';
import { documentOf } from '../../../src/core/definitions/document.ts';
import { importDefinitions } from '../../../src/core/definitions/import.ts';
import { policyOf } from '../../../src/core/definitions/policy-keys.ts';
import { trustedCaller } from '../../../src/core/vhost/caller.ts';
import type { Random } from '../random.ts';
import type { Run } from '../run.ts';
import { JOB_USER } from './jobs.ts';
import { SOMETIMES_BOUND } from './topology.ts';

/** One import: a user, and a limit on the queue `imported` with a new exchange for its dead letters. */
interface Import {
  readonly name: string;
  isSynced: boolean;
  /** `leaving`: the user is deleted, but that may not be synced. */
  user: 'kept' | 'leaving' | 'gone';
}

/** Changes policies, imports and permissions while clients work, and tracks what must survive a crash. */
export class Operator {
  private imports: Import[] = [];

  constructor(private readonly counts: Record<'policies' | 'imports', number>) {}

  step(run: Run, random: Random): void {
    run.broker.users.permit({ user: JOB_USER, vhost: '/', ...FULL_RIGHTS });
    const moves = [this.govern, this.import, this.undoImport, this.rebind, this.revoke];
    const work = random.pick(moves).call(this, run, random);
    if (work) run.inBackground(work);
  }

  /** Checks a recovered store, and from then on expects exactly what it holds. */
  recover(broker: Broker): void {
    const { exchanges, bindings } = broker.vhost('/');
    const sources = new Set(bindings.list().map(({ source }) => source));
    for (const { name, isSynced, user } of this.imports) {
      const hasUser = broker.users.find(name) !== undefined;
      const parts = [exchanges.has(name), sources.has(name), ...(user === 'kept' ? [hasUser] : [])];
      assert.equal(new Set(parts).size, 1, `${name} took effect in part: ${parts}`);
      assert(parts[0] || !isSynced, `${name} was answered, and is lost`);
      assert(!hasUser || user !== 'gone', `the user ${name} came back after its deletion was synced`);
    }
    this.imports = this.imports
      .filter(({ name }) => exchanges.has(name))
      .map(({ name }) => ({ name, isSynced: true, user: broker.users.find(name) ? 'kept' : 'gone' }));
  }

  /** The queue `governed` has a dead-letter exchange of its own, so no limit may lose a message. */
  private govern({ broker }: Run, random: Random): void {
    const vhost = broker.vhost('/');
    const definition = random.pick([{ 'max-length': 0 }, { 'max-length': 3 }, { 'message-ttl': 500 }, undefined]);
    const fields = { pattern: '^governed$', definition, priority: 0, 'apply-to': 'queues' };
    if (definition) broker.vhosts.catalog.setPolicy(vhost, 'user', policyOf('governed', fields, 'user', vhost.version));
    else broker.vhosts.catalog.deletePolicy(vhost, 'user', 'governed');
    this.counts.policies++;
    void vhost.applyPolicies();
  }

  private async import(run: Run, random: Random): Promise<void> {
    const { broker } = run;
    const name = `import-${++this.counts.imports}`;
    const definition = { 'max-length': random.pick([0, 2]), 'dead-letter-exchange': name };
    const json = {
      users: [{ name, password: 'secret', tags: [] }],
      policies: [{ vhost: '/', name: 'imported', pattern: '^imported$', definition }],
      exchanges: [{ vhost: '/', name, type: 'fanout', durable: true }],
      bindings: [{ vhost: '/', source: name, destination: 'dead', destination_type: 'queue', routing_key: '' }],
    };
    const promise: Import = { name, isSynced: false, user: 'kept' };
    this.imports.push(promise);
    try {
      await importDefinitions(broker, [documentOf({ json })], { defaultVhost: '/' });
    } catch (error) {
      return assert.match(String(error), /is down/);
    }
    run.whenSynced(() => Object.assign(promise, { isSynced: true }));
  }

  /** Lets `imported` fill again, and deletes the user of an import. */
  private undoImport(run: Run): void {
    const { broker } = run;
    const vhost = broker.vhost('/');
    broker.vhosts.catalog.deletePolicy(vhost, 'user', 'imported');
    void vhost.applyPolicies();
    const promise = this.imports.find(({ name }) => broker.users.find(name));
    if (!promise) return;
    broker.users.delete(broker.users.find(promise.name));
    promise.user = 'leaving';
    run.whenSynced(() => Object.assign(promise, { user: 'gone' }));
  }

  private rebind({ broker }: Run): void {
    const { rules, bindings } = broker.vhost('/');
    rules[bindings.has(SOMETIMES_BOUND) ? 'unbind' : 'bind'](SOMETIMES_BOUND, trustedCaller());
  }

  /** Jobs run as this user. The operator's next step gives the permission back. */
  private revoke({ broker: { users } }: Run): void {
    users.revoke(users.find(JOB_USER) as User, '/');
  }
}
