import type { Client } from '../harness/client.ts';
import { scenario } from '../harness/scenario.ts';
import { type Table, typed, type Value } from '../harness/values.ts';

/** Binds one queue per pattern, named after it, and shows which of them each key reaches. */
function tryTopics(client: Client, patterns: string[], keys: string[]): void {
  const queues = patterns.map((pattern) => `[${pattern}]`);
  for (const pattern of patterns) client.queue(`[${pattern}]`).bind(`[${pattern}]`, 'amq.topic', pattern);
  for (const key of keys) client.publish('amq.topic', key, '').whoReceived(queues);
}

function tryHeaders(client: Client, bindings: Record<string, Table>, messages: (Table | undefined)[]): void {
  for (const [queue, binding] of Object.entries(bindings)) client.queue(queue).bind(queue, 'amq.headers', '', binding);
  for (const headers of messages) client.publish('amq.headers', '', '', { headers }).whoReceived(Object.keys(bindings));
}

export const routing = [
  scenario('direct and fanout', ({ client }) => {
    const queues = ['a', 'b'];
    for (const queue of queues) client.queue(queue).bind(queue, 'amq.direct', queue).bind(queue, 'amq.fanout', queue);
    client.bind('b', 'amq.direct', 'a').bind('b', 'amq.direct', '#');
    for (const key of ['a', 'b', 'A', '']) client.publish('amq.direct', key, '').whoReceived(queues);
    client.publish('amq.fanout', 'any', '').whoReceived(queues);
  }),

  scenario('one copy however many paths lead to a queue', ({ client }) => {
    client.queue('q').exchange('x', 'fanout').bindExchange('x', 'amq.topic', '#').bind('q', 'x');
    client.bind('q', 'amq.topic', 'a.*').bind('q', 'amq.topic', '*.b').publish('amq.topic', 'a.b', 'm').drain('q');
  }),

  scenario('cycles and self-bindings between exchanges', ({ client }) => {
    client.queue('q').exchange('a', 'fanout').exchange('b', 'direct', { internal: true });
    client.bindExchange('b', 'a').bindExchange('a', 'b', 'k').bindExchange('a', 'a').bind('q', 'b', 'k');
    client.publish('a', 'k', 'm').publish('a', 'other', 'unrouted', { mandatory: true }).drain('q');
  }),

  scenario('arguments are part of a binding, for every exchange type', ({ client }) => {
    client.queue('q');
    for (const exchange of ['amq.direct', 'amq.fanout', 'amq.topic', 'amq.headers']) {
      const publish = (): Client => client.publish(exchange, 'k', '', { headers: { n: 2 } }).whoReceived(['q']);
      client.bind('q', exchange, 'k', { n: 1 }).bind('q', exchange, 'k', { n: 2 }).bind('q', exchange, 'k', { n: 2 });
      client.unbind('q', exchange, 'k').unbind('q', exchange, 'other', { n: 2 }).unbind('q', exchange, 'k', { n: 1 });
      publish().unbind('q', exchange, 'k', { n: 2 });
      publish();
    }
  }),

  scenario("the order of a binding's arguments does not matter, and integer width does", ({ client }) => {
    client.queue('q').bind('q', 'amq.fanout', '', { a: 1, b: 2 });
    client
      .unbind('q', 'amq.fanout', '', { a: typed('l', 1), b: 2 })
      .publish('amq.fanout', '', '')
      .whoReceived(['q']);
    client.unbind('q', 'amq.fanout', '', { b: 2, a: 1 }).publish('amq.fanout', '', '').whoReceived(['q']);
  }),

  scenario('topic wildcards', ({ client }) => {
    const patterns = ['a.b', 'a.*', 'a.#', '#.b', '*.*.*', 'a.#.b', '#.b.#', '#.*.#.*'];
    tryTopics(client, patterns, ['a', 'b', 'a.b', 'a.c', 'a.c.b', 'a.b.b.c', 'A.b']);
  }),

  scenario('empty words are words, and the empty key has none', ({ client }) => {
    const patterns = ['', '#', '#.#', '*', '#.*', '*.*', 'a.*', 'a.', '.', 'a.*.b', '.#'];
    tryTopics(client, patterns, ['', '.', '..', 'a', 'a.', '.a', 'a..b']);
  }),

  scenario('only a whole word of a pattern is a wildcard', ({ client }) => {
    tryTopics(client, ['a*', '##', 'a.b', 'a.*', '#a'], ['ab', 'a*', '##', 'a', '#', 'a.*', '*.*', 'a.#', '#a']);
  }),

  scenario('the four ways to match headers', ({ client }) => {
    const wanted = { a: 1, b: 2, 'x-c': 3 };
    const modes = ['all', 'any', 'all-with-x', 'any-with-x'].map((mode) => [mode, { 'x-match': mode, ...wanted }]);
    const messages: Table[] = [{ a: 1 }, { a: 1, b: 2 }, { a: 1, b: 3 }, { 'x-c': 3 }, { ...wanted, d: 4 }, {}];
    tryHeaders(client, { default: wanted, ...Object.fromEntries(modes) }, messages);
  }),

  scenario('a headers binding with nothing to compare', ({ client }) => {
    const modes = ['all', 'any', 'all-with-x', 'any-with-x'].map((mode) => [mode, { 'x-match': mode }]);
    const bindings = { bare: {}, 'any, only x-': { 'x-match': 'any', 'x-a': 1 }, ...Object.fromEntries(modes) };
    tryHeaders(client, bindings, [undefined, { 'x-a': 1 }, { 'x-match': 'any-with-x' }]);
  }),

  scenario('a bad x-match', ({ client }) => {
    client.queue('q');
    for (const mode of ['some', 'ALL', 1, null]) client.bind('q', 'amq.headers', '', { 'x-match': mode });
    client.bindExchange('amq.fanout', 'amq.headers', '', { 'x-match': 'some' });
    client.unbind('q', 'amq.headers', '', { 'x-match': 'some' }).bind('q', 'amq.direct', '', { 'x-match': 'some' });
  }),

  scenario('how header values are compared', ({ client }) => {
    const bound = {
      present: null,
      int: 1,
      double: typed('d', 1),
      half: 0.5,
      text: '1',
      flag: true,
      bytes: Buffer.from('2'),
    };
    const bindings = Object.fromEntries(Object.entries(bound).map(([queue, h]) => [queue, { h }]));
    const numbers = [typed('b', 1), typed('l', 1), typed('f', 1), typed('f', 0.5), typed('T', 1)];
    const values = [...numbers, '1', Buffer.from('1'), '2', true, null];
    tryHeaders(client, bindings, [...values.map((h) => ({ h })), { H: 1 }]);
  }),

  scenario('arrays and tables in headers match by value', ({ client }) => {
    const values: Value[] = [[1, 'a'], ['a', 1], [typed('l', 1), 'a'], { a: 1, b: 2 }, { b: 2, a: 1 }, { a: 1 }];
    tryHeaders(
      client,
      { array: { h: [1, 'a'] }, table: { h: { a: 1, b: 2 } } },
      values.map((h) => ({ h })),
    );
  }),

  scenario('an alternate exchange takes what matched no binding', ({ client }) => {
    client
      .queue('main')
      .queue('rest')
      .exchange('x', 'direct', { 'alternate-exchange': 'spare' })
      .bind('main', 'x', 'k');
    client.publish('x', 'other', 'no alternate yet', { mandatory: true });
    client
      .exchange('spare', 'fanout', { internal: true })
      .publish('x', 'other', 'it leads nowhere', { mandatory: true });
    client.bind('rest', 'spare').publish('x', 'k', 'matched').publish('x', 'other', 'caught', { mandatory: true });
    client.drain('main').drain('rest');
  }),

  scenario('a binding to an exchange counts as a match, even if it leads nowhere', ({ client }) => {
    client.queue('rest').bind('rest', 'amq.fanout').exchange('x', 'direct', { 'alternate-exchange': 'amq.fanout' });
    client.exchange('dead-end', 'direct').bindExchange('dead-end', 'x', 'k');
    client.publish('x', 'k', 'm', { mandatory: true }).drain('rest');
  }),

  scenario('alternate exchanges in a chain, in a cycle and behind a binding', ({ client }) => {
    client
      .exchange('a', 'direct', { 'alternate-exchange': 'b' })
      .exchange('b', 'direct', { 'alternate-exchange': 'c' });
    client.exchange('c', 'direct', { 'alternate-exchange': 'a' }).queue('q').bind('q', 'c', 'k');
    client.publish('a', 'k', 'chained').publish('a', 'other', 'in a cycle', { mandatory: true });
    client.queue('first').bind('first', 'amq.fanout').bindExchange('a', 'amq.fanout');
    client.publish('amq.fanout', 'k', 'behind a binding').drain('q');
  }),

  scenario('the default exchange as the alternate', ({ client }) => {
    client.queue('q').exchange('x', 'direct', { 'alternate-exchange': '' });
    client.publish('x', 'q', 'm', { mandatory: true }).drain('q');
  }),

  scenario('CC and BCC add routing keys', ({ client }) => {
    const queues = ['to', 'cc', 'bcc'];
    for (const queue of queues) client.queue(queue);
    client.send('to', 'both', { headers: { CC: ['cc', 'to', 'gone'], BCC: ['bcc'] } });
    client.send('to', 'BCC alone', { headers: { BCC: ['bcc'] } });
    for (const queue of queues) client.drain(queue);
    client.send('to', '', { headers: { cc: ['cc'], Bcc: ['bcc'] } }).whoReceived(queues);
    client.send('gone', '', { headers: { CC: [5, ['to'], Buffer.from('bcc'), 'cc'] } }).whoReceived(queues);
  }),

  scenario('CC and BCC through direct and topic exchanges', ({ client }) => {
    client.queue('a').queue('b').bind('a', 'amq.topic', 'a.*').bind('b', 'amq.direct', 'b');
    client.bindExchange('amq.direct', 'amq.topic', 'a.*');
    client.publish('amq.topic', 'none', '', { headers: { CC: ['a.1'], BCC: ['b'] } }).whoReceived(['a', 'b']);
    client.publish('amq.topic', 'none', 'returned', { mandatory: true, headers: { CC: ['c'], BCC: ['d'] } });
  }),

  scenario('CC and BCC must be arrays', ({ client }) => {
    const bad: Table[] = [{ CC: 'q' }, { BCC: 'q' }, { CC: null }, { CC: 1, BCC: 1 }];
    for (const headers of bad) client.send('q', 'm', { headers });
  }),
];
