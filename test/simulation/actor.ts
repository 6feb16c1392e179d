import { Duplex } from 'node:stream';
import { type Fields, method } from '../../compat/wire-client.ts';
import { OPERATOR } from '../../src/auth/user.ts';
import type { ConsumerOutput } from '../../src/core/session/adapter.ts';
import type { Session } from '../../src/core/session/session.ts';
import { submissionOf } from '../../src/message/admission.ts';
import type { Content } from '../../src/message/content.ts';
import { EMPTY_TABLE } from '../../src/message/field.ts';
import type { Properties } from '../../src/message/generated/properties.ts';
import type { Command } from '../../src/protocols/amqp091/assembler.ts';
import { ChannelMethods, type ChannelWire } from '../../src/protocols/amqp091/channel-methods.ts';
import type { Method, MethodName } from '../../src/protocols/amqp091/codec/generated/protocol.ts';
import { Outbox } from '../../src/protocols/amqp091/outbox.ts';
import type { Run } from './run.ts';

const INFO = { peer: { name: 'actor', isLoopback: true }, protocol: '', mechanism: '', clientProperties: EMPTY_TABLE };

/** A client with a real session and channel but no socket, so it knows just when each command takes effect. */
export class Actor implements ChannelWire {
  readonly number = 1;
  readonly wantsCancelNotice = true;
  isOpen = true;
  /** The command that waits for the store. */
  waitingFor: MethodName | undefined;
  private readonly session: Session;
  private readonly methods: ChannelMethods;

  constructor(
    private readonly run: Run,
    private readonly hear: (method: Method, content: Content | undefined) => void = () => {},
    vhost = '/',
  ) {
    this.session = run.broker.openSession(OPERATOR, vhost, {
      info: INFO,
      output: new Outbox(new Duplex(), 131_072, { onWritten: () => {}, onBug: (thrown) => this.fail(thrown) }),
      dismiss: () => this.close(),
      onBlocked() {},
      onUnblocked() {},
      onFlowChanged() {},
    });
    this.methods = new ChannelMethods(this.session, this);
  }

  /** While this is true, a new command would not take effect at once. */
  get isBusy(): boolean {
    return this.waitingFor !== undefined || this.session.pendingDeaths.whenDone() !== undefined;
  }

  send(heard: Method, content?: Content): void {
    if (this.isOpen) this.run.observe(() => this.hear(heard, content));
  }

  outputFor(consumerTag: string): ConsumerOutput {
    return {
      deliver: (deliveryTag, message, redelivered) => {
        const { exchange, routingKey } = message;
        this.send({ name: 'basic.deliver', consumerTag, deliveryTag, redelivered, exchange, routingKey }, message);
      },
    };
  }

  fail(error: unknown): void {
    throw error;
  }

  do<Name extends MethodName>(name: Name, fields: Fields<Name> = {}): Promise<void> | undefined {
    return this.execute(method(name, fields) as Command);
  }

  publish(fields: Fields<'basic.publish'>, properties: Properties, body: Buffer): void {
    const publish = method('basic.publish', fields);
    this.execute({ ...publish, ...submissionOf(publish.exchange, publish.routingKey, properties, body) });
  }

  close(): void {
    this.isOpen = false;
    this.session.end();
  }

  private execute(command: Command): Promise<void> | undefined {
    const pending = this.methods.execute(command);
    if (pending) this.waitingFor = command.name;
    return pending?.then(() => {
      this.waitingFor = undefined;
    });
  }
}
