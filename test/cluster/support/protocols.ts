// One client for each protocol, behind one shape, so that a test can run over all of them.
import { textOf as textOf10 } from '../../../compat/protocols/amqp10/client.ts';
import { rheaFor } from '../../protocols/amqp10/support.ts';
import { dial as dialMqtt, LASTING, loginOf } from '../../protocols/mqtt/support.ts';
import { dial as dialStomp } from '../../protocols/stomp/support.ts';
import { clientFor, textOf } from '../../support/stage.ts';

type Served = { port: number; mqttPort?: number; stompPort?: number };

interface Client {
  /** Resolves with the broker's confirm, and otherwise rejects. */
  send(text: string): Promise<unknown>;
  /** Resolves with the first message, which stays unacknowledged. */
  hold(): Promise<string>;
}

/** `name` is a queue that exists. In MQTT it is a topic, and a lasting session that subscribes to it. */
type Connect = (node: Served, name: string, username?: string, password?: string) => Promise<Client>;

export const queueOf = (protocol: string, name: string) =>
  protocol === 'MQTT' ? `mqtt-subscription-${name}qos1` : name;

const check = (outcome: unknown, wanted: unknown) => {
  if (outcome !== wanted) throw new Error(`not confirmed: ${outcome}`);
};

export const PROTOCOLS: Record<string, Connect> = {
  async 'AMQP 0-9-1'({ port }, name, username = 'guest', password = 'guest') {
    const client = await clientFor(`amqp://${username}:${password}@127.0.0.1:${port}`);
    return { send: (text) => client.send(name, text), hold: async () => textOf(await client.take(name)) };
  },
  async 'AMQP 1.0'({ port }, name, username = 'guest', password = 'guest') {
    const client = await rheaFor({ url: `amqp://127.0.0.1:${port}` }, { username, password });
    const address = `/queues/${encodeURIComponent(name)}`;
    const sender = await client.sender(address);
    return {
      send: async (text) => check(await sender.send(text), 'accepted'),
      hold: async () => textOf10((await (await client.receiver(address)).next()).message),
    };
  },
  async MQTT({ mqttPort }, name, username = 'guest', password = 'guest') {
    const client = await dialMqtt(mqttPort, { ...LASTING, ...loginOf(username, password), clientId: name });
    check(client.connack.reasonCode, 0);
    if (!client.connack.sessionPresent) await client.subscribe(name);
    return {
      send: async (text) => check(await client.publish(name, text), 0),
      hold: async () => String((await client.next('publish')).payload),
    };
  },
  async STOMP({ stompPort }, name, login = 'guest', passcode = 'guest') {
    const client = await dialStomp(stompPort).connect({ login, passcode });
    const destination = `/amq/queue/${name}`;
    return {
      send: (text) => client.call('SEND', { destination, persistent: true }, text),
      async hold() {
        await client.call('SUBSCRIBE', { destination, id: 1, ack: 'client' });
        return client.nextText();
      },
    };
  },
};
