import type { Client } from '../harness/client.ts';
import { scenario } from '../harness/scenario.ts';
import { decimal, INTEGER_TYPES, type Table, typed, type Value } from '../harness/values.ts';

const TEN_YEARS_MS = 315_360_000_000;
const NOT_INTEGERS = ['5', typed('d', 5), typed('f', 5), null];
const QUORUM = { durable: true, 'x-queue-type': 'quorum' };

const SHARED_ARGUMENTS: Table = {
  'x-message-ttl': 60_000,
  'x-expires': 60_000,
  'x-max-length': 5,
  'x-max-length-bytes': 5,
  'x-overflow': 'drop-head',
  'x-dead-letter-exchange': 'dlx',
  'x-single-active-consumer': false,
};
const CLASSIC_ARGUMENTS: Table = { 'x-max-priority': 5, 'x-queue-mode': 'default', 'x-queue-version': 2 };
const QUORUM_ARGUMENTS: Table = {
  'x-delivery-limit': 5,
  'x-dead-letter-strategy': 'at-most-once',
  'x-quorum-initial-group-size': 3,
  'x-max-in-memory-length': 5,
  'x-max-in-memory-bytes': 5,
};
const STREAM_ARGUMENTS: Table = {
  'x-max-age': '1h',
  'x-stream-max-segment-size-bytes': 500_000,
  'x-stream-filter-size-bytes': 32,
  'x-initial-cluster-size': 1,
};
const OTHER_ARGUMENTS: Table = {
  'x-queue-leader-locator': 'balanced',
  'x-queue-master-locator': 'client-local',
  'x-consumer-timeout': 60_000,
  'x-custom': 1,
  custom: 1,
};
const EVERY_ARGUMENT = Object.entries({
  ...SHARED_ARGUMENTS,
  ...CLASSIC_ARGUMENTS,
  ...QUORUM_ARGUMENTS,
  ...STREAM_ARGUMENTS,
  ...OTHER_ARGUMENTS,
});

/** Declares a new queue with each value of one argument. */
function tryValues(client: Client, argument: string, values: Value[], others: Table = {}): void {
  for (const [index, value] of values.entries()) {
    client.queue(`${argument.slice('x-'.length)}-${index}`, { ...others, [argument]: value });
  }
}

export const equivalence = [
  scenario('what exchanges compare', ({ client }) => {
    client.exchange('x', 'direct').exchange('x', 'direct').exchange('x', 'topic');
    for (const flag of ['durable', 'autoDelete', 'internal']) client.exchange('x', 'direct', { [flag]: true });
    client.exchange('x', 'direct', { 'alternate-exchange': 'a' }).exchange('x', 'direct', { 'x-custom': 1 });
    client.exchange('y', 'direct', { 'alternate-exchange': 'a', custom: 1 }).exchange('y', 'direct');
    client
      .exchange('y', 'direct', { 'alternate-exchange': 'b' })
      .exchange('y', 'direct', { 'alternate-exchange': 'a' });
    client.exchange('h', 'x-consistent-hash', { 'hash-header': 'a' });
    client.exchange('h', 'x-consistent-hash', { 'hash-header': 'b' }).exchange('h', 'direct');
  }),

  scenario('queues compare durable and auto-delete', ({ client }) => {
    client.queue('q').queue('q').queue('q', { durable: true }).queue('q', { autoDelete: true });
    client
      .queue('d', { durable: true, autoDelete: true })
      .queue('d', { autoDelete: true })
      .queue('d', { durable: true });
  }),

  scenario('durable is not compared on exclusive queues', ({ client }) => {
    client.queue('a', { exclusive: true }).queue('a', { exclusive: true, durable: true });
    client.queue('b', { exclusive: true, durable: true }).queue('b', { exclusive: true });
    client.queue('b', { exclusive: true, autoDelete: true });
  }),

  scenario('which arguments a classic queue compares', ({ client }) => {
    client.queue('q');
    for (const [name, value] of EVERY_ARGUMENT) client.queue('q', { [name]: value });
  }),

  scenario('which arguments a quorum queue compares', ({ client }) => {
    client.quorumQueue('q');
    for (const [name, value] of EVERY_ARGUMENT) client.quorumQueue('q', { [name]: value });
  }),

  scenario('which arguments a new classic queue takes', ({ client }) => {
    for (const [name, value] of EVERY_ARGUMENT) client.queue(name, { [name]: value });
  }),

  scenario('which arguments a new quorum queue takes', ({ client }) => {
    client.quorumQueue('q', { ...SHARED_ARGUMENTS, ...QUORUM_ARGUMENTS, 'x-queue-leader-locator': 'balanced' });
    const foreign = { ...CLASSIC_ARGUMENTS, ...STREAM_ARGUMENTS, 'x-queue-master-locator': 'client-local' };
    for (const [name, value] of Object.entries(foreign)) client.quorumQueue(name, { [name]: value });
  }),

  scenario('how a mismatch is worded', ({ client }) => {
    client.queue('q', { 'x-max-length': 5 }).queue('q', { 'x-max-length': 6 }).queue('q');
    client.queue('q', { 'x-max-length': typed('l', 6) });
    client.queue('k', { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'a' });
    client.queue('k', { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'b' });
    client.queue('k', { 'x-dead-letter-exchange': '' }).queue('k');
    client.queue('s', { 'x-single-active-consumer': true }).queue('s', { 'x-single-active-consumer': false });
    client.queue('plain');
    for (const type of INTEGER_TYPES) client.queue('plain', { 'x-max-length': typed(type, 5) });
  }),

  scenario('which of several mismatches is named', ({ client }) => {
    client.exchange('x', 'direct').exchange('x', 'topic', { durable: true, autoDelete: true, internal: true });
    client.exchange('x', 'direct', { durable: true, autoDelete: true, internal: true });
    client.exchange('x', 'direct', { autoDelete: true, internal: true });
    client.exchange('x', 'direct', { internal: true, 'alternate-exchange': 'a' });
    client.queue('q').queue('q', { durable: true, autoDelete: true }).queue('q', { autoDelete: true, 'x-expires': 9 });
    const all = Object.entries({ ...SHARED_ARGUMENTS, ...CLASSIC_ARGUMENTS });
    for (const index of all.keys()) client.queue('q', Object.fromEntries(all.slice(index).reverse()));
    client.queue('q', { 'x-expires': 9000, 'x-queue-type': 'quorum' });
  }),

  scenario('an absent queue type means classic', ({ client }) => {
    client.queue('a', { durable: true }).queue('a', { durable: true, 'x-queue-type': 'classic' }).quorumQueue('a');
    client.queue('b', { 'x-queue-type': 'classic' }).queue('b');
  }),

  scenario('integers are equal across widths, and a float is no integer', ({ client }) => {
    for (const type of INTEGER_TYPES) client.queue('q', { 'x-max-length': typed(type, 100) });
    client.queue('q', { 'x-max-length': typed('d', 100) }).queue('q', { 'x-max-length': '100' });
  }),

  scenario('values of x-queue-type', ({ client }) => {
    tryValues(client, 'x-queue-type', ['classic', 'quorum', 'nonsense', 'Classic', '', 5, null], { durable: true });
  }),

  scenario('values of x-message-ttl and x-expires', ({ client }) => {
    const odd = [true, decimal(5, 0), typed('T', 5), [5]];
    tryValues(client, 'x-message-ttl', [0, 2 ** 32, TEN_YEARS_MS, TEN_YEARS_MS + 1, -1, ...NOT_INTEGERS, ...odd]);
    tryValues(client, 'x-expires', [1, 0, -1, TEN_YEARS_MS, TEN_YEARS_MS + 1, ...NOT_INTEGERS]);
  }),

  scenario('values of the length limits and x-overflow', ({ client }) => {
    for (const limit of ['x-max-length', 'x-max-length-bytes'])
      tryValues(client, limit, [0, 2 ** 53, -1, ...NOT_INTEGERS]);
    const modes = ['drop-head', 'reject-publish', 'reject-publish-dlx'];
    tryValues(client, 'x-overflow', [...modes, 'drop-tail', '', 1, Buffer.from('drop-head')]);
  }),

  scenario('values of the dead-letter arguments', ({ client }) => {
    tryValues(client, 'x-dead-letter-exchange', ['not-yet-made', '', 'x'.repeat(256), true]);
    tryValues(client, 'x-dead-letter-routing-key', ['k', '', 5], { 'x-dead-letter-exchange': '' });
    client.queue('key-alone', { 'x-dead-letter-routing-key': 'k' });
  }),

  scenario('a dead-letter key of more than 255 bytes', ({ client }) => {
    client.queue('q', { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'k'.repeat(256) });
    client.onLeveret(
      'a key that no delivery could carry is refused at once',
      "a1 channel.close 406 (queue.declare) PRECONDITION_FAILED - invalid arg 'x-dead-letter-routing-key' for queue 'q' in vhost '/': no delivery can carry a key of more than 255 bytes",
    );
  }),

  scenario('values of x-single-active-consumer and x-max-priority', ({ client }) => {
    tryValues(client, 'x-single-active-consumer', [true, false, 'true', 1, null]);
    tryValues(client, 'x-max-priority', [0, 1, 255, 256, -1, ...NOT_INTEGERS]);
  }),

  scenario('values of x-queue-mode, x-queue-version and the locator', ({ client }) => {
    tryValues(client, 'x-queue-mode', ['default', 'lazy', 'eager', 1]);
    tryValues(client, 'x-queue-version', [1, 2, 0, 3, '2']);
    tryValues(client, 'x-queue-leader-locator', ['client-local', 'balanced', 'random', 'least-leaders', 'nearest', 1]);
  }),

  scenario('values of the quorum arguments', ({ client }) => {
    tryValues(client, 'x-delivery-limit', [0, -1, -2, ...NOT_INTEGERS], QUORUM);
    tryValues(client, 'x-dead-letter-strategy', ['at-most-once', 'at-least-once', 'exactly-once', 1], QUORUM);
    tryValues(client, 'x-quorum-initial-group-size', [3, 0, -1, '3'], QUORUM);
    tryValues(client, 'x-max-in-memory-length', [0, -1, '5'], QUORUM);
    tryValues(client, 'x-overflow', ['reject-publish-dlx', 'drop-tail'], QUORUM);
  }),

  scenario('values of x-consumer-timeout on a queue', ({ client }) => {
    tryValues(client, 'x-consumer-timeout', [60_000, 1, 0, -1, 'long', null]);
  }),

  scenario('which of several bad arguments is named', ({ client }) => {
    client.queue('q', { 'x-message-ttl': -1, 'x-expires': -1 }).queue('q', { 'x-max-length': -1, 'x-message-ttl': -1 });
    client.queue('q', { 'x-overflow': 'none', 'x-max-priority': -1, 'x-max-length-bytes': -1 });
    client.queue('q', { 'x-message-ttl': -1, 'x-dead-letter-exchange': 5 });
    client.queue('q', { 'x-delivery-limit': 5, 'x-message-ttl': -1 }).queue('q', { 'x-delivery-limit': 'many' });
    client.queue('q', { 'x-max-age': '1h', 'x-delivery-limit': 5 }).queue('q', { 'x-max-age': 'old' });
    client.queue('q', { 'x-queue-type': 'quorum', 'x-max-priority': 5 });
    client.queue('q', { 'x-queue-type': 'quorum', 'x-message-ttl': -1 });
    client.queue('q', { 'x-queue-type': 'nonsense', 'x-message-ttl': -1 });
  }),
];
