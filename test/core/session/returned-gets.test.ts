// The expected orders are those of RabbitMQ 4.2.5.
import { expect, test } from 'vitest';
import { stage, textOf } from '../../support/stage.ts';

test.each([
  { how: 'recover', consumed: -1, expected: ['0', '1', '2', '3'] },
  { how: 'requeue', consumed: -1, expected: ['0', '1', '2', '3'] },
  { how: 'requeue', consumed: 2, expected: ['0', '1', '3', '2'] },
  { how: 'reject', consumed: -1, expected: ['0', '1', '2', '3'] },
])('a $how takes gets first and one by one (consumed: $consumed)', async ({ how, consumed, expected }) => {
  const broker = await stage();
  const [holder, other] = [await broker.client(), await broker.client()];
  await holder.assertQueue('dead');
  await holder.assertQueue('jobs', {
    maxLength: 2,
    maxPriority: 5,
    deadLetterExchange: '',
    deadLetterRoutingKey: 'dead',
  });
  for (const priority of [0, 1, 2, 3]) {
    await holder.send('jobs', String(priority), { priority });
    if (priority === consumed) await holder.cancel((await holder.consume('jobs', () => {})).consumerTag);
    else await holder.take('jobs');
  }
  const received = other.receive(how === 'reject' ? 'dead' : 'jobs', 4);
  await other.checkQueue('jobs');

  if (how === 'recover') await holder.recover();
  else holder.nackAll(how === 'requeue');

  expect((await received).map(textOf)).toEqual(expected);
});
