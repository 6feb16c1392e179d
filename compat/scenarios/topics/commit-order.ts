// The order within one commit. It holds only while a queue's head is in memory: a commit does not wait for a read.
import { scenario } from '../harness/scenario.ts';

const SYNCS = 'commit-ok waits for the sync, and a delivery does not';

export const commitOrder = [
  scenario('consumers are served between unlike settlements', ({ client }) => {
    client.queue('q').fill('q', '1', '2', '3').prefetch(2).consume('q', 'c');
    client.transactions().reject(1).requeue(2).commit();
    client.onLeveret(
      SYNCS,
      'a1 basic.deliver consumer=c tag=3 key=q "3"',
      'a1 tx.commit-ok',
      'a1 basic.deliver consumer=c tag=4 redelivered key=q "2"',
    );
  }),

  scenario('consumers are served before dead letters arrive', ({ client, other }) => {
    other.exchange('x', 'fanout').queue('q', { 'x-max-length': 1, 'x-dead-letter-exchange': 'x' }).bind('q', 'x');
    client.prefetch(1).consume('q', 'c').send('q', 'rejected').send('q', 'waiting');
    client.transactions().reject(1).commit();
    client.onLeveret(SYNCS, 'a1 basic.deliver consumer=c tag=2 key=q "waiting"', 'a1 tx.commit-ok');
    other.inspect('q');
  }),
];
