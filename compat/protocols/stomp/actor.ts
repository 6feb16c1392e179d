import type { ActorSetting } from '../../scenarios/harness/scenario.ts';
import { SocketActor } from '../actor.ts';
import { frameOf, type Headers, type WireFrame, WireReader } from './wire.ts';

const SESSION = /session-[\w-]{22}/g;
const RANDOM_QUEUE = /stomp-subscription-[\w-]{22}/g;

/** For `join`. */
export const stomp = (setting: ActorSetting): StompActor => new StompActor(setting);

export class StompActor extends SocketActor {
  private reader = new WireReader();
  private readonly messages: WireFrame[] = [];
  private idHeader = 'id';

  constructor(setting: ActorSetting) {
    super(setting, 'stomp');
  }

  connect(given: Headers = { 'accept-version': '1.2' }, command = 'CONNECT'): this {
    return this.write(labelOf(command, given), () => {
      this.reader = new WireReader();
      return frameOf(command, { host: this.setting.vhost, ...given });
    });
  }

  frame(command: string, headers: Headers = {}, body: string | Buffer = ''): this {
    return this.write(labelOf(command, headers, body), () => frameOf(command, this.withRealNames(headers), body));
  }

  send(destination: string, body: string | Buffer, headers: Headers = {}): this {
    return this.frame('SEND', { destination, ...headers }, body);
  }

  subscribe(destination: string, headers: Headers = {}): this {
    return this.frame('SUBSCRIBE', { destination, ...headers });
  }

  /** Answers the nth message that this client has received, counted from 1. */
  answer(command: 'ACK' | 'NACK', nth: number, headers: Headers = {}): this {
    return this.write(labelOf(`${command} of message ${nth}`, headers), () =>
      frameOf(command, { [this.idHeader]: this.messages[nth - 1]?.headers['message-id'], ...headers }),
    );
  }

  raw(text: string): this {
    return this.write(`bytes ${JSON.stringify(text)}`, () => text);
  }

  protected onData(chunk: Buffer): void {
    for (const frame of this.reader.push(chunk)) {
      const { command, lines, headers, body } = frame;
      if (command === 'MESSAGE') this.messages.push(frame);
      if (command === 'CONNECTED') this.idHeader = headers.version === '1.2' ? 'id' : 'message-id';
      // The order of headers means nothing. An error's length depends on the vhost's name.
      const shown = lines.filter((line) => command !== 'ERROR' || !line.startsWith('content-length:')).sort();
      // RabbitMQ gives no cause for a value that it cannot read, and Leveret does.
      const text = headers.message === 'Processing error' ? '' : showBody(body);
      const line = [command, ...shown, text].join(' ').trimEnd();
      this.observe(line.replace(SESSION, 'session-…').replace(RANDOM_QUEUE, 'stomp-subscription-…'));
    }
  }

  /** Lets a destination hold an alias such as `amq.gen-<1>`. */
  private withRealNames(headers: Headers): Headers {
    const realName = (name: string): string => this.setting.normaliser.withRealNames({ name }).name;
    const { destination } = headers;
    return typeof destination === 'string'
      ? { ...headers, destination: destination.replace(/amq\.gen-<\d+>/, realName) }
      : headers;
  }
}

const showBody = (body: string | Buffer): string => (body.length > 0 ? JSON.stringify(body.toString()) : '');

function labelOf(command: string, headers: Headers, body: string | Buffer = ''): string {
  return [command, ...Object.entries(headers).map(([name, value]) => `${name}:${value}`), showBody(body)]
    .join(' ')
    .trimEnd();
}
