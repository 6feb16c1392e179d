// An MQTT client in a recorded scenario. It sends exactly the packets that it is told to, and acknowledges nothing by itself.
import mqttPacket, {
  type IConnectPacket,
  type IDisconnectPacket,
  type IPublishPacket,
  type ISubscription,
  type Packet,
} from 'mqtt-packet';
import type { ActorSetting } from '../../scenarios/harness/scenario.ts';
import { SocketActor } from '../actor.ts';

type Version = 3 | 4 | 5;
type Filter = string | (Partial<ISubscription> & { topic: string });

export const mqtt3 = (setting: ActorSetting) => new MqttActor(setting, 3);
export const mqtt4 = (setting: ActorSetting) => new MqttActor(setting, 4);
export const mqtt5 = (setting: ActorSetting) => new MqttActor(setting, 5);

class MqttActor extends SocketActor {
  private parser = this.newParser(4);
  private lastId = 0;

  constructor(
    setting: ActorSetting,
    private readonly version: Version,
  ) {
    super(setting, 'mqtt');
  }

  /** Its client id is its letter, unless it is given another. */
  connect(options: Partial<IConnectPacket> = {}): this {
    const { version, setting } = this;
    return this.write(`connects with version ${version} ${shown(options)}`.trim(), () => {
      this.parser = this.newParser(version);
      const login = {
        username: `${setting.vhost}:${setting.url.username}`,
        password: Buffer.from(setting.url.password),
      };
      const protocol = { protocolId: version === 3 ? 'MQIsdp' : 'MQTT', protocolVersion: version } as const;
      return mqttPacket.generate({ cmd: 'connect', clientId: setting.name, ...protocol, ...login, ...options });
    });
  }

  /** Connects to a session that lasts. */
  resume(options: Partial<IConnectPacket> = {}, sessionExpiryInterval = 60): this {
    return this.connect({
      clean: false,
      ...(this.version === 5 && { properties: { sessionExpiryInterval } }),
      ...options,
    });
  }

  /** A filter has QoS 1 unless it says otherwise. */
  subscribe(filters: Filter | Filter[], subscriptionIdentifier?: number): this {
    const subscriptions = [filters]
      .flat()
      .map((filter) => ({ qos: 1 as const, ...(typeof filter === 'string' ? { topic: filter } : filter) }));
    const properties = subscriptionIdentifier ? { properties: { subscriptionIdentifier } } : {};
    return this.send({ cmd: 'subscribe', messageId: ++this.lastId, subscriptions, ...properties });
  }

  unsubscribe(...unsubscriptions: string[]): this {
    return this.send({ cmd: 'unsubscribe', messageId: ++this.lastId, unsubscriptions });
  }

  publish(topic: string, payload: string, options: Partial<IPublishPacket> = {}): this {
    const id = options.qos ? { messageId: ++this.lastId } : {};
    return this.send({ cmd: 'publish', topic, payload, qos: 0, dup: false, retain: false, ...id, ...options });
  }

  puback(messageId: number, reasonCode?: number): this {
    return this.send({ cmd: 'puback', messageId, reasonCode });
  }

  ping(): this {
    return this.send({ cmd: 'pingreq' });
  }

  disconnect(options: Partial<IDisconnectPacket> = {}): this {
    return this.send({ cmd: 'disconnect', ...options }).leave();
  }

  bytes(hex: string): this {
    return this.write(`sends the bytes ${hex}`, () => Buffer.from(hex.replaceAll(' ', ''), 'hex'));
  }

  protected onData(chunk: Buffer): void {
    this.parser.parse(chunk);
  }

  private newParser(protocolVersion: Version) {
    return mqttPacket.parser({ protocolVersion }).on('packet', (packet) => this.observe(lineOf(packet)));
  }

  private send(packet: Packet): this {
    return this.write(lineOf(packet), () => mqttPacket.generate(packet, { protocolVersion: this.version }));
  }
}

function lineOf({ cmd, length: _, ...fields }: Packet): string {
  return `${cmd} ${shown(fields)}`.trim();
}

/** Leaves out what is unset, sorts the rest, and evens out what differs from run to run. */
function shown(fields: object): string {
  const isSet = ([name, value]: [string, unknown]) => value != null && !(/^(dup|retain|qos)$/.test(name) && !value);
  return Object.entries(fields)
    .filter(isSet)
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([name, value]) => `${name}=${shownValue(name, value)}`)
    .join(' ');
}

function shownValue(name: string, value: unknown): string {
  if (name === 'assignedClientIdentifier') return `(${String(value).length} characters)`;
  if (name === 'messageExpiryInterval' && Number(value) > 1) return `(up to ${Math.ceil(Number(value) / 10) * 10})`;
  if (name === 'subscriptionIdentifier') return [value].flat().sort().join();
  if (name === 'userProperties') return JSON.stringify(value);
  if (Buffer.isBuffer(value)) return shownValue(name, value.toString('latin1'));
  if (typeof value === 'string') return value.length > 60 ? `(${value.length} bytes)` : JSON.stringify(value);
  if (Array.isArray(value)) return `[${value.map((item) => shownValue('', item)).join(', ')}]`;
  return typeof value === 'object' ? `{${shown(value as object)}}` : String(value);
}
