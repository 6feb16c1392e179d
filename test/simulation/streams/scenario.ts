import assert from 'node:assert/strict';
import { field, tableOf } from '../../../src/message/field.ts';
import { Actor } from '../actor.ts';
import type { Run } from '../run.ts';
import type { Scenario, StoreCheck, World } from '../scenario.ts';
import { type Context, Member, Publisher, STREAM } from './clients.ts';
import { StreamModel } from './model.ts';

const GROUPS = ['billing', 'audit'];
const ARGUMENTS = tableOf({ 'x-queue-type': field.string('stream'), 'x-partitions': field.long(3) });

/** One partitioned stream, whose group members join and die. */
export class StreamScenario implements Scenario {
  private readonly model = new StreamModel();
  private readonly counts: Context['counts'];
  private context!: Context;
  private publisher!: Publisher;
  private members: Member[] = [];

  constructor(private readonly world: World) {
    this.counts = world.counts.declare('published', 'confirmed', 'delivered', 'joined', 'died');
  }

  async begin(run: Run): Promise<void> {
    const { model, counts } = this;
    await new Actor(run).do('queue.declare', { queue: STREAM, durable: true, arguments: ARGUMENTS });
    model.readers.clear();
    this.context = { run, model, counts, random: this.world.random };
    this.publisher = new Publisher(this.context);
    this.members = [];
  }

  step(): void {
    const { members, context } = this;
    const { random } = context;
    const roll = random.below(100);
    if (roll < 25) this.publisher.publish();
    else if (roll < 31 || members.length === 0) members.push(new Member(random.pick(GROUPS), context));
    else if (roll < 35) members.splice(random.below(members.length), 1)[0].die();
    else if (roll < 36) random.pick(members).cancel();
    else random.pick(members).answer(random.oneIn(12) ? random.pick(['requeue', 'reject']) : 'ack');
  }

  stepDuringStop(): void {
    const { random } = this.world;
    if (random.oneIn(2)) this.publisher.publish();
    else if (this.members.length > 0) random.pick(this.members).answer('ack');
  }

  snapshot(): StoreCheck {
    const model = this.model.fork();
    return async (run) => {
      for (const group of GROUPS) {
        const member = new Member(group, { ...this.context, run, model });
        for (await run.rest(); member.held.size > 0; await run.rest())
          while (member.held.size > 0) member.answer('ack');
        member.die();
        model.checkAllReached(group);
      }
      assert.equal(run.broker.store.budget.heldBytes, 0, 'memory is still booked');
    };
  }

  /** What the groups read in a copy of the store does not count for the original. */
  readonly recover: StoreCheck = (run) => this.snapshot()(run);
}
