import { Duplex } from 'node:stream';
import { type Fields, method } from '../../compat/wire-client.ts';
import { Access } from '../../src/auth/access.ts';
import { OPERATOR } from '../../src/auth/user.ts';
import type { Broker } from '../../src/core/broker/broker.ts';
import { type Content, contentOf } from '../../src/message/content.ts';
import type { Properties } from '../../src/message/generated/properties.ts';
import { summarizeProperties, writeProperties } from '../../src/message/properties.ts';
import { Reader } from '../../src/message/reader.ts';
import { Writer } from '../../src/message/writer.ts';
import type { Command } from '../../src/protocols/amqp091/channel/assembler.ts';
import { Channel } from '../../src/protocols/amqp091/channel/channel.ts';
import type { Client, Port } from '../../src/protocols/amqp091/channel/port.ts';
import type { Method, MethodName } from '../../src/protocols/amqp091/codec/generated/protocol.ts';
import { Outbox } from '../../src/protocols/amqp091/outbox.ts';
import { Counter } from '../../src/runtime/counter.ts';

/** A client on the real channel code, with no socket between, so it knows just when each command takes effect. */
export class Actor implements Port {
  readonly number = 1;
  readonly client: Client;
  readonly counter = new Counter();
  isOpen = true;
  /** The command that waits for the store. */
  waitingFor: MethodName | undefined;
  private readonly channel: Channel;

  constructor(
    broker: Broker,
    private readonly hear: (method: Method, content: Content | undefined) => void,
  ) {
    this.client = {
      vhost: broker.vhost('/'),
      settings: broker.settings,
      logger: broker.logger,
      outbox: new Outbox(new Duplex(), 131_072, { onWritten: () => {}, onBug: (thrown) => this.fail(thrown) }),
      access: new Access(OPERATOR, '/'),
      peer: { name: 'actor', isLoopback: true },
      exclusiveQueues: new Set(),
      wantsCancelNotice: true,
      hasPublished: false,
    };
    this.channel = new Channel(this);
    const drain = () => Object.assign(this.client.outbox, { delivering: false });
    this.client.vhost.clients.add({ drain, dismiss: () => this.isOpen && this.close() });
  }

  send(heard: Method, content?: Content): void {
    if (this.isOpen) this.hear(heard, content);
  }

  fail(error: unknown): void {
    throw error;
  }

  do<Name extends MethodName>(name: Name, fields: Fields<Name> = {}): Promise<void> | undefined {
    const pending = this.channel.execute(method(name, fields) as Command);
    if (pending) this.waitingFor = name;
    return pending?.then(() => {
      this.waitingFor = undefined;
    });
  }

  publish(fields: Fields<'basic.publish'>, properties: Properties, body: Buffer): void {
    const writer = new Writer();
    writeProperties(writer, properties);
    const encoded = writer.take();
    const summary = summarizeProperties(new Reader(encoded));
    this.channel.execute({
      ...method('basic.publish', fields),
      ...contentOf(encoded, body),
      summary,
      bodyBytes: body.length,
    });
  }

  close(): void {
    this.isOpen = false;
    this.channel.close();
  }
}
