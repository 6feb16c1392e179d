// One connection of a scenario. It opens itself and its channels on demand, and again after an error.
import type { MethodName } from '../../../src/protocols/amqp091/codec/generated/protocol.ts';
import { type Fields, type LoginOptions, type Received, WireClient } from '../../wire-client.ts';
import { confirmedTags, inChannelOrder, type Normaliser } from './normalise.ts';

export interface PeerOptions extends LoginOptions {
  /** If false, the scenario performs the whole handshake. */
  logsIn?: boolean;
  /** If false, the scenario sends `close-ok` itself, and also sees what happens to the socket. */
  answersCloses?: boolean;
  /** Overrides the scenario's vhost. */
  vhost?: string;
}

interface Confirms {
  published: number;
  unconfirmed: Set<number>;
}

const TIMEOUT_MS = 10_000;
const AFTER_ALL_CHANNELS = 2 ** 16;

export class Peer {
  /** Set once the scenario writes raw frames. After that, no other frames may be sent between them. */
  isRaw: boolean;
  private wire: WireClient | undefined;
  private readonly channels = new Map<number, Confirms | undefined>();
  private lines: { channel: number; text: string }[] = [];

  constructor(
    readonly name: string,
    private readonly url: string,
    readonly normaliser: Normaliser,
    private readonly options: PeerOptions = {},
  ) {
    this.isRaw = options.logsIn === false || options.answersCloses === false || Boolean(options.tune?.heartbeat);
  }

  get isConnected(): boolean {
    return this.wire !== undefined;
  }

  async connection(): Promise<WireClient> {
    const { options } = this;
    const url = options.vhost ? new URL(`/${encodeURIComponent(options.vhost)}`, this.url).href : this.url;
    this.wire ??= await (options.logsIn === false ? WireClient.dial(url) : WireClient.open(url, options));
    return this.wire;
  }

  async channel(channel: number): Promise<WireClient> {
    const wire = await this.connection();
    if (channel === 0 || this.channels.has(channel) || this.options.logsIn === false) return wire;
    wire.send(channel, 'channel.open');
    await wire.expect(channel, 'channel.open-ok');
    this.channels.set(channel, undefined);
    return wire;
  }

  /** Sends a method and waits for its reply, or for the close that comes instead. */
  async call<Name extends MethodName>(channel: number, name: Name, fields: Fields<Name>): Promise<void> {
    const wire = await this.channel(channel);
    wire.send(channel, name, this.normaliser.withRealNames(fields));
    await this.arrival(wire, channel, [`${name}-ok`, 'basic.get-empty']);
  }

  async awaitConfirm(channel: number, publishes: number): Promise<void> {
    const confirms = this.channels.get(channel);
    if (!confirms || !this.wire) return;
    for (let count = 0; count < publishes; count++) confirms.unconfirmed.add(++confirms.published);
    await this.arrival(this.wire, channel, ['basic.ack', 'basic.nack']);
  }

  /**
   * Resolves once the broker has handled everything sent. It uses `channel.flow`, which gets a reply and has no effect.
   */
  async catchUp(): Promise<void> {
    this.read();
    const wire = this.wire;
    if (!wire || this.isRaw) return;
    const channels = [...this.channels.keys()];
    for (const channel of channels) wire.send(channel, 'channel.flow', { active: true });
    for (const channel of channels) await this.arrival(wire, channel, ['channel.flow-ok']);
    const others = wire.inbox.filter(({ method }) => method.name !== 'channel.flow-ok');
    wire.inbox.splice(0, wire.inbox.length, ...others);
    this.read();
  }

  /** Reads what has arrived, and returns how many lines are waiting to be reported. */
  read(): number {
    for (const received of this.wire?.inbox.splice(0) ?? []) this.receive(received);
    if (this.wire?.closed) {
      this.lines.push({ channel: AFTER_ALL_CHANNELS, text: `${this.name} socket closed` });
      this.hangUp();
    }
    return this.lines.length;
  }

  report(): string[] {
    const lines = inChannelOrder(this.lines);
    this.lines = [];
    return lines.map(({ text }) => text);
  }

  /** Disconnects without `connection.close`, and waits until the broker has noticed. */
  async leave(): Promise<void> {
    const wire = await this.connection();
    wire.socket.end();
    await wire.until(() => wire.closed, TIMEOUT_MS);
    this.hangUp();
  }

  hangUp(): void {
    this.wire?.socket.destroy();
    this.wire = undefined;
    this.channels.clear();
  }

  private arrival(wire: WireClient, channel: number, names: string[]): Promise<void> {
    const ends = ({ channel: on, method: { name } }: Received): boolean =>
      name === 'connection.close' || (on === channel && (name === 'channel.close' || names.includes(name)));
    return wire.until(() => wire.closed || wire.inbox.some(ends), TIMEOUT_MS);
  }

  private receive(received: Received): void {
    const { channel, method } = received;
    const note = (text: string): number => this.lines.push({ channel, text: `${this.name}${channel} ${text}` });
    if (method.name === 'basic.ack' || method.name === 'basic.nack') {
      const unconfirmed = this.channels.get(channel)?.unconfirmed ?? new Set();
      for (const tag of confirmedTags(method, unconfirmed)) {
        unconfirmed.delete(tag);
        note(`${method.name} tag=${tag}`);
      }
      return;
    }
    note(this.normaliser.line(received));
    this.react(channel, method.name);
  }

  private react(channel: number, name: MethodName): void {
    if (name === 'confirm.select-ok' && !this.channels.get(channel)) {
      this.channels.set(channel, { published: 0, unconfirmed: new Set() });
    }
    if (name === 'channel.close-ok') this.channels.delete(channel);
    if (this.options.answersCloses === false) return;
    if (name === 'channel.close') {
      this.wire?.send(channel, 'channel.close-ok');
      this.channels.delete(channel);
    }
    if (name === 'connection.close') this.wire?.send(0, 'connection.close-ok');
    if (name === 'connection.close' || name === 'connection.close-ok') this.hangUp();
  }
}
