import { Worker } from 'node:worker_threads';
import { describe, expect, test, vi } from 'vitest';
import { Subject, TooLarge } from '../../../src/core/toolbox/fields.ts';
import { parseFilter } from '../../../src/core/toolbox/filter.ts';
import { admit, submissionOf } from '../../../src/message/admission.ts';
import { tableFrom } from '../../../src/message/plain.ts';
import { toolboxStage } from './stage.ts';

const NOW_MS = 1_800_000_000_000;
const BODY =
  '\ufeff{"order":{"id":1234567890123456789,"total":12.5,"paid":false,"note":null,"a.b":1},"items":[{"sku":"a"},{"sku":"b"}]}';

function subjectWith(body: string | Buffer = BODY) {
  const headers = new Map([
    ...tableFrom({ tenant: 'acme', tries: 3, zip: '007', 'a.b': 'dotted', 'x=y': 'odd', empty: '', flag: true }),
    ...tableFrom({ big: 9007199254740993n, tags: ['red', 'blue'], nested: { depth: 2 }, raw: Buffer.from('bytes') }),
    ...tableFrom({ day: '2026-03-01', 'x-death': [{ queue: 'work', reason: 'rejected', count: 4 }] }),
    ['ratio', { type: 'f', value: Math.fround(0.1) }] as const,
    ['price', { type: 'D', value: { scale: 2, digits: 1999 } }] as const,
  ]);
  const properties = { headers, messageId: '550e8400', priority: 5, timestamp: 1772366400n };
  const message = admit(submissionOf('orders', 'order.created', properties, Buffer.from(body)), NOW_MS - 90_000);
  return new Subject(
    { id: 0, state: 'ready', redelivered: true, deliveryCount: 2, expiresAtMs: undefined, message },
    NOW_MS,
  );
}

const holds = async (...conditions: string[]) => (await parseFilter(conditions))(subjectWith());

describe('a condition', () => {
  test.each([
    ...[
      'header.tenant=acme',
      ' header.tenant == acme ',
      'header.tenant!=other',
      'header.absent!=x',
      'header.tenant~cm',
    ],
    ...['header.tenant~^a.*e$', 'header.tenant~(?i)ACME', 'header.tenant!~^b', 'header.empty=""', 'header.tenant~""'],
    ...['header.tries=3', 'header.tries=3.0', 'header.tries>2', 'header.tries>=3', 'header.tries<10', 'header.zip=007'],
    ...['header.zip<10', 'header.big=9007199254740993', 'header.big>9007199254740992', 'header.ratio=0.1'],
    ...['header.price=19.99', 'header.flag=true', 'header.a.b=dotted', 'header."x=y"=odd', 'header.nested.depth=2'],
    ...[
      'header.tags=blue',
      'header.tags[0]=red',
      'header.raw=bytes',
      'header.day>2026-02-28',
      'header.x-death.queue=work',
    ],
    ...['message_id=550e8400', 'priority>4', 'timestamp>2026-03-01T11:59Z', 'timestamp<2026-03-01T13:01+01:00'],
    ...[
      'routing_key=order.created',
      'exchange=orders',
      'age>1m',
      'age<1d',
      'delivery_count>1',
      'state=ready',
      'size>10',
    ],
    ...['death.reason=rejected', 'death.queue=work', 'death.count>3', 'body~sku', 'body.order.total<13'],
    ...['body.order.id=1234567890123456789', 'body.order.paid=false', 'body.order.note=null', 'body.order."a.b"=1'],
    ...['body.items[1].sku=b', 'body.items.0.sku=a', 'body.items.sku=b'],
  ])('%s holds', async (condition) => expect(await holds(condition)).toBe(true));

  test.each([
    ...['header.tenant=Acme', 'header.tenant=acm', 'header.absent=x', 'header.absent<1', 'header.absent~""'],
    ...['header.tries="3"', 'header.flag="true"', 'header.zip=7', 'header.big=9007199254740992', 'header.tenant>1'],
    ...['header.tags!=red', 'header.nested=x', 'message_id=Infinity', 'age>2m', 'type=x', 'body.items.sku=c'],
    ...['body.order.id=1234567890123456800', 'body.constructor.name=Object', 'body.items.length=2'],
  ])('%s does not hold', async (condition) => expect(await holds(condition)).toBe(false));

  test.each([
    ['headers.tenant=acme', "Did you mean 'header.tenant'?"],
    ['routingKey=a', "Did you mean 'routing_key'?"],
    ['properties.type=a', "Did you mean 'type'?"],
    ['death.reson=expired', "Did you mean 'death.reason'?"],
    ['death.reason=expire', "Did you mean 'expired'?"],
    ['tenant=acme', 'header.NAME, body.PATH'],
    ['age', 'In a shell, put it in quotes'],
    ['header.tenant~', 'has no value'],
    ['header.tenant="acme', 'not closed'],
    ['header.tenant!==acme', 'the operators are'],
    ['header.tenant<>acme', 'the operators are'],
    ['header.tenant=~acme', 'the operators are'],
    ['header.tenant~=acme', 'the operators are'],
    ['header.tries=>3', 'the operators are'],
    ["header.tenant!='acme'", 'only straight double quotes'],
    ['header.tenant!=“acme”', 'only straight double quotes'],
    ['header.tenant!=acme AND age>1h', 'two conditions'],
    ['header.tenant!=acme&&type=a', 'two conditions'],
    ['age>90', 'not an age'],
    ['age=1h', 'compare age with'],
    ['delivery_count>many', 'with a number'],
    ['timestamp>2026-03-01T12:00', 'a time such as'],
    ['body.a..b=1', 'not a path'],
    ['body~(a', 'not a usable pattern'],
    ['body~(?=a)', 'not a usable pattern'],
    [`body~${'a{900}'.repeat(9)}`, 'more than 4096 parts'],
  ])('%s is refused', (condition, cause) => expect(parseFilter([condition])).rejects.toThrow(cause));
});

test.each(['body="=a and b=c"', 'body~<html>', "body=it's this or that"])('%s is taken as it is', async (condition) => {
  const body = condition.slice('body='.length).replaceAll('"', '');

  expect((await parseFilter([condition]))(subjectWith(body))).toBe(true);
});

test('all conditions must hold', async () => {
  expect([await holds(), await holds('priority=5', 'age>1s'), await holds('priority=5', 'age<1s')]).toEqual([
    true,
    true,
    false,
  ]);
});

test('a pattern that would make another engine backtrack for years is answered', async () => {
  expect((await parseFilter(['body~^(a+)+$']))(subjectWith(`${'a'.repeat(5000)}!`))).toBe(false);
});

test('the limit on work is for a whole message, however many conditions and items share it', async () => {
  const [text, pattern] = ['x'.repeat(20_000), 'y{900}'];
  const judge = async (body: unknown, ...where: string[]) =>
    (await parseFilter(where))(subjectWith(JSON.stringify(body)));

  expect(await judge({ a: [text, text] }, `body.a!~${pattern}`)).toBe(true);
  await expect(judge({ a: [text, text, text] }, `body.a!~${pattern}`)).rejects.toThrow(TooLarge);
  await expect(judge(text, ...Array(3).fill(`body!~${pattern}`))).rejects.toThrow(TooLarge);
});

test('a message that is too large for its pattern is reported, and is taken neither for a match nor for a miss', async () => {
  const { client, run, pages } = await toolboxStage({ q: {} });
  await client.send('q', ['small', 'x'.repeat(100_000)]);
  const where = ['body!~y{900}'];

  expect(await pages('/queues/%2F/q/search', { where })).toMatchObject([
    { too_large: 1, items: [{ payload: 'small' }] },
  ]);
  expect(await run({ action: 'delete', queue: 'q', where })).toMatchObject({ done: 1, skipped: { too_large: 1 } });
});

test('messages that are too costly for one turn are judged in another thread, with the same results', async () => {
  const { client, run } = await toolboxStage({ q: {} });
  const bodies = [10, 20_000, 100_000].flatMap((size) => ['a', 'b'].map((id) => ({ id, size, pad: 'x'.repeat(size) })));
  await client.send(
    'q',
    bodies.map((body) => JSON.stringify(body)),
  );
  const where = ['body.id=a', 'body.pad!~y{100}', 'routing_key=q', 'age<1h', 'state=ready', 'delivery_mode=2'];

  const { groups, skipped } = await run({ action: 'count', queue: 'q', where, by: 'body.size' });

  expect([groups.map(({ value }) => value), skipped]).toEqual([['10', '20000', '100000'], {}]);
});

test('a thread that ends stops only the job that it was working for', async () => {
  const { client, run } = await toolboxStage({ q: {} });
  await client.send('q', 'x'.repeat(100_000));
  const job = { action: 'delete', queue: 'q', where: ['body~^x'] };
  vi.spyOn(Worker.prototype, 'postMessage').mockImplementationOnce(function () {
    this.terminate();
  });

  expect(await run(job)).toMatchObject({ state: 'stopped', done: 0 });
  expect(await run(job)).toMatchObject({ state: 'done', done: 1 });
});

test('a pattern that would take long to compile is refused', async () => {
  await expect(parseFilter([`body~(?i)${'[B-\\x{1e000}]'.repeat(17)}`])).rejects.toThrow('more than 16 ranges');
});
