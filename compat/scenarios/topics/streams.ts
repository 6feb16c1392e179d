import type { Client, Options } from '../harness/client.ts';
import { scenario } from '../harness/scenario.ts';

const STREAM = { durable: true, 'x-queue-type': 'stream' };

/** Declares `s`. Confirms are on, because readers see only what is written. */
function stream(client: Client, options?: Options): Client {
  return client.queue('s', { ...STREAM, ...options }).confirms();
}

const from = (offset: unknown): Options => ({ 'x-stream-offset': offset }) as Options;
const valued = (value: string) => ({ headers: { 'x-stream-filter-value': value } });

export const streams = [
  scenario('what a stream cannot be', ({ client }) => {
    for (const flag of [{ durable: false }, { exclusive: true }, { autoDelete: true }])
      client.queue('s', { ...STREAM, ...flag });
    client.queue('', STREAM);
  }),

  scenario('the arguments that a stream takes', ({ client }) => {
    const foreign = {
      'x-message-ttl': 1,
      'x-max-length': 1,
      'x-expires': 1,
      'x-single-active-consumer': true,
      'x-dead-letter-exchange': 'x',
    };
    const wrong = {
      'x-max-age': '1',
      'x-stream-max-segment-size-bytes': -1,
      'x-initial-cluster-size': 0,
      'x-stream-filter-size-bytes': 1,
    };
    for (const [key, value] of Object.entries({ ...foreign, ...wrong })) client.queue('s', { ...STREAM, [key]: value });
    for (const age of [5, '1w', '0s']) client.queue(`s${age}`, { ...STREAM, 'x-max-age': age });
    client.queue('s', {
      ...STREAM,
      'x-max-age': '7D',
      'x-max-length-bytes': 1000,
      'x-stream-max-segment-size-bytes': 500,
    });
    client
      .queue('s', { ...STREAM, 'x-max-age': '8D', 'x-max-length-bytes': 1000 })
      .queue('s', STREAM)
      .queue('s', { durable: true });
  }),

  scenario('what a stream does not implement', ({ client }) => {
    client.queue('s', STREAM).get('s').purge('s').consume('s', 'c').consume('s', 'c', { noAck: true });
    client.prefetch(1).consume('s', 'c', { noAck: true });
    client.prefetch(1, { global: true }).consume('s', 'c');
    client.prefetch(1).prefetch(1, { global: true }).consume('s', 'c');
  }),

  scenario('the arguments that its consumers take', ({ client }) => {
    client.queue('s', STREAM);
    const tried = [from('1x'), { 'x-priority': 1 }, { 'x-stream-filter': 1 }];
    for (const options of [...tried, { 'x-stream-match-unfiltered': 'yes' }, { exclusive: true }]) {
      client.prefetch(1).consume('s', 'c', options).close();
    }
  }),

  scenario("another type's consumer argument is refused as such, after wrong values of its own", ({ client }) => {
    client.queue('s', STREAM).queue('q', { durable: true });
    client.prefetch(1).consume('s', 'c', { 'x-priority': 'high' });
    client.prefetch(1).consume('s', 'c', { ...from('1x'), 'x-priority': 1 });
    client.consume('q', 'c', from('1x'));
    client.consume('q', 'c', { ...from(0), 'x-priority': 'high' });
  }),

  scenario('every form of offset', ({ client, other }) => {
    stream(client).fill('s', '0', '1', '2');
    other.prefetch(10);
    for (const offset of ['first', 'last', 'next', -1, 1, 3, 4, '1h'])
      other.consume('s', `from ${offset}`, from(offset)).cancel(`from ${offset}`);
    other.consume('s', 'plain');
    client.send('s', '3');
  }),

  scenario('an offset beyond the end waits until it exists', ({ client, other }) => {
    stream(client).send('s', '0');
    other.prefetch(10).consume('s', 'c', from(3));
    client.fill('s', '1', '2', '3', '4');
  }),

  scenario('an age leaves out what is older', ({ client, other, wait }) => {
    stream(client).send('s', 'old');
    wait(3500);
    client.send('s', 'new');
    other.prefetch(10).consume('s', 'c', from('2s'));
  }),

  scenario('answers only give credit', ({ client, other }) => {
    stream(client).fill('s', '0', '1', '2', '3', '4', '5', '6');
    other.prefetch(2).consume('s', 'c', from('first')).ack(1).requeue(2).reject(3).close();
    other.prefetch(1).consume('s', 'again', from('first'));
  }),

  scenario('each consumer gets everything', ({ client, other }) => {
    stream(client);
    other.prefetch(5).consume('s', 'a');
    other.channel(2).prefetch(5).consume('s', 'b');
    client.send('s', 'm');
  }),

  scenario('filters', ({ client, other }) => {
    stream(client)
      .send('s', 'red', valued('red'))
      .send('s', 'blue', valued('blue'))
      .send('s', 'plain')
      .send('s', 'green', valued('green'));
    other.prefetch(10).consume('s', 'one', { ...from('first'), 'x-stream-filter': 'red' });
    other.consume('s', 'two', { ...from('first'), 'x-stream-filter': ['blue', 'green'] });
    other.consume('s', 'open', { ...from('first'), 'x-stream-filter': 'red', 'x-stream-match-unfiltered': true });
    other.consume('s', 'no filter', { ...from('first'), 'x-stream-match-unfiltered': true });
  }),

  scenario('messages keep their exchange, key and properties', ({ client, other }) => {
    const properties = {
      contentType: 'text/plain',
      deliveryMode: 2,
      priority: 3,
      messageId: 'id',
      type: 't',
      appId: 'a',
    };
    stream(client)
      .bind('s', 'amq.topic', '#')
      .publish('amq.topic', 'a.b', 'full', { ...properties, headers: { mine: 'x' } });
    client
      .send('s', '')
      .send('s', 'lasting', { expiration: '1' })
      .send('s', 'forged', { headers: { 'x-stream-offset': 'mine' } });
    other.prefetch(10).consume('s', 'c', from('first'));
  }),

  scenario('only what is committed reaches a stream', ({ client, other }) => {
    client.queue('s', STREAM);
    other.prefetch(10).consume('s', 'c');
    client.transactions().send('s', 'rolled back').rollback().send('s', 'committed').commit();
  }),

  scenario('a delete reports nothing, ignores its conditions, and cancels consumers', ({ client, other }) => {
    stream(client).fill('s', '0');
    other.prefetch(1).consume('s', 'c');
    client.deleteQueue('s', { ifEmpty: true, ifUnused: true }).queue('s', STREAM).send('s', 'anew');
    other.consume('s', 'c', from('first'));
  }),
];
