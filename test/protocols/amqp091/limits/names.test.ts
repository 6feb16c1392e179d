// Names that a plain JavaScript object already answers to. The wire client is used, since its tables are maps.
import { describe, expect, test } from 'vitest';
import { WireClient } from '../../../../compat/wire-client.ts';
import { field } from '../../../../src/message/field.ts';
import { PROTOCOL_HEADER } from '../../../../src/protocols/amqp091/codec/frame-parser.ts';
import { durableStage } from '../../../support/stage.ts';
import { stageWithBystander } from './bystander.ts';

describe.each(['__proto__', 'constructor', 'toString'])('%s', (name) => {
  const table = new Map([[name, field.table(new Map([['polluted', field.boolean(true)]]))]]);

  test.each(['direct', 'topic', 'headers'])('names everything on the way through a %s exchange', async (type) => {
    const broker = await stageWithBystander();
    const client = await broker.wire({ capabilities: [name] });
    await client.call(1, 'exchange.declare', { exchange: name, type, arguments: table });
    await client.call(1, 'queue.declare', { queue: name, arguments: table });
    await client.call(1, 'queue.bind', { queue: name, exchange: name, routingKey: name, arguments: table });
    await client.call(1, 'basic.consume', { queue: name, consumerTag: name, arguments: table });

    client.publish(1, { exchange: name, routingKey: 'valueOf' }, 'unbound');
    client.publish(1, { exchange: name, routingKey: name }, 'bound', { headers: table });

    const { method, properties, body } = await client.expect(1, 'basic.deliver');
    expect(method).toMatchObject({ consumerTag: name, exchange: name, routingKey: name });
    expect([String(body), properties?.headers]).toEqual(['bound', table]);
    expect('polluted' in {}).toBe(false);
    await broker.expectBystanderGoesOn();
  });

  test('names a vhost, an exchange and a queue across a restart', async () => {
    const broker = await durableStage({ vhosts: [name] });
    const enter = async () => {
      const client = await WireClient.open(`${broker.url}/${name}`);
      await client.call(1, 'channel.open');
      return client;
    };
    const before = await enter();
    await before.call(1, 'exchange.declare', { exchange: name, type: 'headers', durable: true });
    await before.call(1, 'queue.declare', { queue: name, durable: true, arguments: table });
    await before.call(1, 'queue.bind', { queue: name, exchange: name, arguments: table });

    await broker.restart();

    const after = await enter();
    after.publish(1, { exchange: name }, 'unbound');
    after.publish(1, { exchange: name }, 'bound', { headers: table });
    expect(String((await after.call(1, 'basic.get', { queue: name })).body)).toBe('bound');
  });

  test('is no queue, exchange, type or vhost until it is made one', async () => {
    const broker = await stageWithBystander();
    const queueOfType = new Map([['x-queue-type', field.string(name)]]);
    const answers = [
      await (await broker.wire()).call(1, 'queue.declare', { queue: name, passive: true }),
      await (await broker.wire()).call(1, 'exchange.declare', { exchange: name, passive: true }),
      await (await broker.wire()).call(1, 'exchange.declare', { exchange: 'e', type: name }),
      await (await broker.wire()).call(1, 'queue.declare', { queue: 'q', arguments: queueOfType }),
    ];

    expect(answers).toMatchObject([404, 404, 406, 406].map((replyCode) => ({ method: { replyCode } })));
    await expect(WireClient.open(`${broker.url}/${name}`)).rejects.toThrow(`vhost ${name} not found`);
    await broker.expectBystanderGoesOn();
  });

  test('is no user and no mechanism', async () => {
    const broker = await stageWithBystander();
    await expect(WireClient.open(broker.url.replace('guest:', `${name}:`))).rejects.toThrow('ACCESS_REFUSED');
    const client = await WireClient.dial(broker.url);
    client.socket.write(PROTOCOL_HEADER);
    await client.expect(0, 'connection.start');

    client.send(0, 'connection.start-ok', { mechanism: name, response: Buffer.from('\0guest\0guest') });

    const cause = `SYNTAX_ERROR - unknown authentication mechanism '${name}'`;
    await expect.poll(() => broker.logs).toContainEqual(expect.objectContaining({ cause }));
    await broker.advance(3000);
    await client.until(() => client.closed);
    expect(client.inbox).toEqual([]);
    await broker.expectBystanderGoesOn();
  });
});
