import assert from 'node:assert/strict';
import { Access } from '../../src/auth/access.ts';
import { OPERATOR } from '../../src/auth/user.ts';
import { Job } from '../../src/core/toolbox/job.ts';
import { selectionOf } from '../../src/core/toolbox/request.ts';
import { queueSource } from '../../src/core/toolbox/source.ts';
import { Transfer } from '../../src/core/toolbox/transfer.ts';
import type { Model } from './model.ts';
import type { Random } from './random.ts';
import type { Run } from './run.ts';
import { identify, MOVED_TO } from './topology.ts';

/** Each matches some of the bodies, which repeat their message's number. */
const FILTERS = [[], ['body~2;'], ['size>100'], ['priority=3'], ['delivery_count>0']];

/** Starts jobs that replay, move and delete messages while clients work, and tells the model of each step. */
export class Jobs {
  readonly counts = { replayed: 0, moved: 0, deleted: 0 };

  constructor(
    private readonly random: Random,
    private readonly model: Model,
  ) {}

  async start({ broker, clock }: Run): Promise<void> {
    const { random, model, counts } = this;
    const action = random.pick(['replay', 'move', 'move', 'delete'] as const);
    const from = action === 'replay' ? 'dead' : random.pick(Object.keys(MOVED_TO));
    const [where, rate] = [random.pick(FILTERS), random.pick([undefined, undefined, 5])];
    const vhost = broker.vhost('/');
    const queue = vhost.anyQueue(from);
    const to = action === 'move' ? MOVED_TO[from] : undefined;
    const transfer = new Transfer(vhost, queue, { action, to, isDryRun: false, skipsFullQueues: true });
    const apply = transfer.apply.bind(transfer);
    transfer.apply = (subject, access) => {
      const reason = apply(subject, access);
      if (reason) return reason;
      counts[{ replay: 'replayed', move: 'moved', delete: 'deleted' }[action]]++;
      const copy = model.copies.get(identify(subject.found.message, from).name);
      assert(copy, 'a job took a message that was invented');
      if (action === 'move') copy.isMoved = true;
      if (action === 'delete') model.remove(copy);
      return undefined;
    };
    const reading = { vhost, source: queueSource(vhost, queue), authorize: () => new Access(OPERATOR, '/') };
    // A client may delete the queue first.
    const selection = await selectionOf(reading, { where }).catch((error) => assert.match(String(error), /NOT_FOUND/));
    if (!selection || !vhost.isOpen) return;
    const host = { clock, logger: broker.logger, checkPublishing: () => undefined };
    new Job({ selection, transfer, rate, waitsForHeld: false }, host);
  }
}
