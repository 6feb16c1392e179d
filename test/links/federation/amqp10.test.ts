import { expect, test } from 'vitest';
import { BEGIN, frame, message, receiverFrame } from '../../../compat/protocols/amqp10/wire.ts';
import { amqp } from '../../../src/message/amqp10/value.ts';
import { rheaFor, wireFor } from '../../protocols/amqp10/support.ts';
import { site, subscriber } from './support.ts';

/** Returns what an AMQP 1.0 receiver gets of a message that has crossed a local link. */
async function federated(sent: Buffer, settings = {}): Promise<Buffer> {
  const host = await site();
  await subscriber(host, '#');
  await host.setUpstream('up', { uri: 'amqp://', exchange: 'amq.fanout', ...settings });
  await host.setPolicy({ 'federation-upstream-set': 'all' });
  await host.untilRunning();
  await (await (await rheaFor(host)).sender('/exchanges/amq.fanout')).send(sent);
  const wire = wireFor(host);
  wire.write(receiverFrame(0, '/queues/out'), frame('flow', { ...BEGIN, handle: 0, 'link-credit': 1 }));
  return (await wire.next('transfer')).payload;
}

const UNSIGNED = message({ properties: { subject: 'news' }, data: ['a', 'b'] });
const SIGNED = message({ properties: { subject: 'news', 'user-id': amqp.binary(Buffer.from('guest')) }, data: ['a'] });

test.each([
  ['no user id', UNSIGNED, {}],
  ['a trusted user id', SIGNED, { 'trust-user-id': true }],
])('a local link keeps a bare message that has %s', async (_, sent, settings) => {
  expect((await federated(sent, settings)).subarray(-sent.length)).toEqual(sent);
});

test('a user id that is not trusted does not cross in the sections', async () => {
  expect((await federated(SIGNED)).includes('guest')).toBe(false);
});
