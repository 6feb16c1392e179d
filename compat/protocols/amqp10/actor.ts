import { setTimeout as sleep } from 'node:timers/promises';
import type { Fields, TypeName } from '../../../src/message/amqp10/composite.ts';
import { Decoder } from '../../../src/message/amqp10/decoder.ts';
import { Sections } from '../../../src/message/amqp10/sections.ts';
import { amqp, lookUp, textOf } from '../../../src/message/amqp10/value.ts';
import type { Step } from '../../scenarios/harness/client.ts';
import type { ActorSetting } from '../../scenarios/harness/scenario.ts';
import { SocketActor } from '../actor.ts';
import { showFields, showMessage } from './notation.ts';
import {
  BEGIN,
  FrameReader,
  frame,
  type MessageParts,
  make,
  message,
  openFrames,
  type Plain,
  type PlainFields,
  type Received,
  receiverFrame,
  saslFrames,
  senderFrame,
  symbolMap,
  WIDE_WINDOW,
} from './wire.ts';

export const SETTLED = { 'snd-settle-mode': amqp.ubyte(1) };
const PAIRED = { ...SETTLED, name: 'management', properties: symbolMap({ paired: true }) };
const ANSWER_TIMEOUT_MS = 5000;
const [REQUESTS, RESPONSES] = [20, 21];

/** What differs between runs, or with the timing of other frames. */
const HIDDEN: Partial<Record<TypeName, string[]>> = {
  open: ['container-id'],
  // RabbitMQ also offers SQL filters on a stream.
  attach: ['offered-capabilities'],
  flow: ['next-incoming-id', 'incoming-window', 'next-outgoing-id', 'outgoing-window'],
  transfer: ['delivery-tag', 'message-format', 'more'],
};

type Late<Given> = Given | (() => Given);
const now = <Given>(given: Late<Given>): Given => (typeof given === 'function' ? (given as () => Given)() : given);

/** An AMQP 1.0 client with one session. A link is named by its handle. */
export class Amqp10Actor extends SocketActor {
  /** The address of the latest dynamic terminus, the latest message's reply-to, and the latest binding's location. */
  latest = { address: '', replyTo: '', location: '' };
  private reader = new FrameReader();
  private sent = { transfers: 0, deliveries: 0 };
  private received = { transfers: 0, byHandle: new Map<number, number>(), parts: [] as Buffer[] };
  private window = WIDE_WINDOW;
  private mechanisms = '';
  private isQuiet = false;
  private hasManagement = false;

  constructor(setting: ActorSetting) {
    super(setting, 'amqp');
  }

  logIn(mechanism = 'PLAIN', response = this.plainLogin): this {
    return this.ask(`logs in with ${mechanism}`, () => {
      this.reader = new FrameReader();
      return Buffer.concat(saslFrames(mechanism, response));
    });
  }

  open(fields: PlainFields = {}): this {
    return this.ask(`opens ${Object.keys(fields).join(' ')}`, () => Buffer.concat(this.openFrames(fields)));
  }

  /** Logs in, opens and begins, and shows only the broker's begin. */
  connect(open: PlainFields = {}, window = WIDE_WINDOW): this {
    return this.ask('connects', () => {
      this.reader = new FrameReader();
      this.isQuiet = true;
      return Buffer.concat([
        ...saslFrames('PLAIN', this.plainLogin),
        ...this.openFrames(open),
        this.beginFrame(window),
      ]);
    });
  }

  begin(): this {
    return this.ask('begins', () => this.beginFrame(WIDE_WINDOW));
  }

  frame(name: TypeName, fields: PlainFields = {}, channel = 0): this {
    return this.write(`sends ${name}`, () => frame(name, fields, undefined, channel));
  }

  sender(handle: number, target: Late<string | PlainFields | undefined>, fields: PlainFields = {}): this {
    return this.ask(`attaches sender ${handle} to ${labelOf(target)}`, () => senderFrame(handle, now(target), fields));
  }

  receiver(handle: number, source: Late<string | PlainFields | undefined>, fields: PlainFields = {}): this {
    return this.ask(`attaches receiver ${handle} to ${labelOf(source)}`, () =>
      receiverFrame(handle, now(source), fields),
    );
  }

  credit(handle: number, credit: number, fields: PlainFields = {}): this {
    return this.write(`grants ${credit} on ${handle} ${Object.keys(fields).join(' ')}`, () =>
      this.flowFrame(handle, credit, fields),
    );
  }

  /** Attaches a receiver, and grants it credit. */
  consume(handle: number, source: string | PlainFields, credit = 100, fields: PlainFields = {}): this {
    return this.receiver(handle, source, fields).credit(handle, credit);
  }

  setWindow(window: number): this {
    return this.write(`sets its window to ${window}`, () => {
      this.window = window;
      return this.flowFrame(undefined, undefined, {});
    });
  }

  send(handle: number, parts: Late<string | MessageParts>, fields: PlainFields = {}): this {
    const label = `sends ${typeof parts === 'string' ? `'${parts}'` : 'a message'} on ${handle} ${Object.keys(fields).join(' ')}`;
    return this.write(label, () => this.transferFrame(handle, message(now(parts)), fields));
  }

  sendInFrames(handle: number, parts: MessageParts, frameBytes: number): this {
    return this.write(`sends a message on ${handle} in frames of ${frameBytes} bytes`, () => {
      const bytes = message(parts);
      const frames = [this.transferFrame(handle, bytes.subarray(0, frameBytes), { more: true })];
      for (let at = frameBytes; at < bytes.length; at += frameBytes, this.sent.transfers++)
        frames.push(
          frame('transfer', { handle, more: at + frameBytes < bytes.length }, bytes.subarray(at, at + frameBytes)),
        );
      return Buffer.concat(frames);
    });
  }

  settle(ids: number | [number, number], outcome: TypeName, fields: PlainFields = {}, settled = true): this {
    const [first, last] = [ids].flat();
    const label = `settles ${[ids].flat().join(' to ')} as ${outcome} ${Object.keys(fields).join(' ')}`;
    return this.write(label, () =>
      frame('disposition', { role: true, first, last, settled, state: make(outcome, fields) }),
    );
  }

  detach(handle: number): this {
    return this.write(`detaches ${handle}`, () => {
      this.received.byHandle.delete(handle);
      return frame('detach', { handle, closed: true });
    });
  }

  /** Attaches the pair of links for `request`. */
  management(sender: PlainFields = {}, receiver: PlainFields = {}): this {
    const terminus = { address: '/management' };
    this.hasManagement = true;
    this.sender(REQUESTS, terminus, { ...PAIRED, source: make('source', terminus), ...sender });
    return this.consume(RESPONSES, terminus, 100, { ...PAIRED, target: make('target', terminus), ...receiver });
  }

  request(subject: string, to: Late<string>, value: Plain = null, id: Plain = 'request'): this {
    if (!this.hasManagement) this.management();
    return this.ask(`requests ${subject} ${labelOf(to)}`, () => {
      const properties = { 'message-id': id, to: now(to), subject, 'reply-to': '$me' };
      return this.transferFrame(REQUESTS, message({ properties, value }), { settled: true });
    });
  }

  protected onData(chunk: Buffer): void {
    for (const received of this.reader.push(chunk)) this.onFrame(received);
  }

  /** As `write`, for a step that is not over before its answer, however slow the broker is. */
  private ask(label: string, bytes: () => Buffer): this {
    const step = this.write(label, bytes).setting.script.at(-1) as Step;
    const write = step.act;
    step.act = async () => {
      await write();
      const deadlineMs = performance.now() + ANSWER_TIMEOUT_MS;
      while (this.read() === 0 && this.isConnected && performance.now() < deadlineMs) await sleep(1);
      return undefined;
    };
    return this;
  }

  private onFrame({ performative, payload }: Received): void {
    const name = performative?.name;
    if (name === 'begin') this.isQuiet = false;
    if (this.isQuiet) return;
    if (!name) return;
    // When the credit for requests is renewed is a matter of timing, and so is who hangs up first after a close.
    if (name === 'flow' && performative.number(4) === REQUESTS && performative.number(5)) return;
    if (name === 'close') this.hangUp();
    // RabbitMQ's order changes from one start to the next.
    if (name === 'sasl-mechanisms') this.mechanisms = performative.symbols(0).sort().join(' ');
    if (name === 'sasl-mechanisms') return;
    if (name === 'sasl-outcome') this.observe(`sasl-mechanisms ${this.mechanisms}`);
    const line = `${name} ${showFields(name, performative.values, HIDDEN[name])}`.trim();
    if (name === 'attach') this.latest.address = performative.composite(performative.boolean(2) ? 6 : 5)?.text(0) ?? '';
    // A drain uses up the credit, whether or not there were messages.
    if (name === 'flow' && performative.boolean(8))
      this.received.byHandle.set(performative.number(4) as number, performative.number(5) as number);
    if (name === 'transfer') this.onTransfer(performative, payload, line);
    else this.show(line);
  }

  private onTransfer(performative: Fields, payload: Buffer, line: string): void {
    const { byHandle, parts } = this.received;
    this.received.transfers++;
    parts.push(payload);
    if (performative.boolean(5)) return;
    const handle = performative.number(0) as number;
    const frames = parts.length > 1 ? ` in ${parts.length} frames` : '';
    const bytes = Buffer.concat(parts.splice(0));
    byHandle.set(handle, (byHandle.get(handle) ?? 0) + 1);
    this.remember(bytes, handle);
    this.show(`${line}${frames} ${showMessage(bytes)}`);
  }

  private remember(bytes: Buffer, handle: number): void {
    const decoder = new Decoder(bytes);
    this.latest.replyTo = new Sections(decoder).properties.text(4) ?? '';
    const body = handle === RESPONSES ? decoder.value() : null;
    const [binding] = body?.type === 'described' && body.value?.type === 'list' ? body.value.value : [];
    if (binding?.type === 'map') this.latest.location = textOf(lookUp(binding.value, 'location')) ?? '';
  }

  private show(line: string): void {
    const general = line
      .replace(/(amq\.dyn-[\w.-]*?-)[\w-]{22}(?![\w-])/g, '$1ID')
      .replace(/(amq\.rabbitmq\.reply-to\.)[^" ]+/g, '$1ID')
      .replace(`"vhost"=${JSON.stringify(this.setting.vhost)}`, '"vhost"=VHOST');
    this.observe(general);
  }

  private get plainLogin(): string {
    const { username, password } = this.setting.url;
    return `\0${username || 'guest'}\0${password || 'guest'}`;
  }

  private openFrames(fields: PlainFields): Buffer[] {
    return openFrames({ hostname: `vhost:${this.setting.vhost}`, ...fields });
  }

  private beginFrame(window: number): Buffer {
    this.window = window;
    this.sent = { transfers: 0, deliveries: 0 };
    this.received = { transfers: 0, byHandle: new Map(), parts: [] };
    return frame('begin', { ...BEGIN, 'incoming-window': window });
  }

  private flowFrame(handle: number | undefined, credit: number | undefined, fields: PlainFields): Buffer {
    const { transfers, byHandle } = this.received;
    const count = handle === undefined ? undefined : (byHandle.get(handle) ?? 0);
    const session = {
      ...BEGIN,
      'next-incoming-id': transfers,
      'incoming-window': this.window,
      'next-outgoing-id': this.sent.transfers,
    };
    return frame('flow', { ...session, handle, 'delivery-count': count, 'link-credit': credit, ...fields });
  }

  private transferFrame(handle: number, payload: Buffer, fields: PlainFields): Buffer {
    const id = this.sent.deliveries++;
    this.sent.transfers++;
    return frame(
      'transfer',
      { handle, 'delivery-id': id, 'delivery-tag': Buffer.from(`t${id}`), 'message-format': 0, ...fields },
      payload,
    );
  }
}

export const amqp10 = (setting: ActorSetting): Amqp10Actor => new Amqp10Actor(setting);

function labelOf(given: Late<string | PlainFields | undefined>): string {
  if (typeof given === 'function') return 'what it was told';
  return typeof given === 'object' ? `${given.address ?? 'a dynamic node'}` : (given ?? 'no address');
}
