import type { Duplex } from 'node:stream';
import type { IConnectPacket } from 'mqtt-packet';
import { Supervisor } from '../../../src/links/supervisor.ts';
import { Amqp10Connection } from '../../../src/protocols/amqp10/connection.ts';
import { MqttServer } from '../../../src/protocols/mqtt/server.ts';
import { StompServer } from '../../../src/protocols/stomp/server.ts';
import { pipe } from '../../support/pipe.ts';
import type { Run } from '../run.ts';
import { Amqp10Client, MqttClient, StompClient } from './clients.ts';

const PEER = { name: 'pipe', isLoopback: true };

/**
 * Gives a broker its adapters and links. The real server loads these when they are first needed, which takes a time that
 * no seed fixes.
 */
export class Server {
  readonly links: Supervisor;
  private readonly mqttServer: MqttServer;
  private readonly stompServer: StompServer;

  constructor(private readonly run: Run) {
    const { broker } = run;
    this.mqttServer = new MqttServer(broker, { maxSessionExpirySeconds: Infinity });
    this.stompServer = new StompServer(broker);
    this.links = new Supervisor(broker, { dialsRemotes: false, isInMemory: false, changeCatalog: (work) => work() });
    broker.linkParameters.onChange = (vhost) => this.links.refresh(vhost);
    for (const vhost of broker.linkParameters.vhosts) this.links.refresh(vhost);
  }

  mqtt(vhost: string, connect: Partial<IConnectPacket> = {}): MqttClient {
    const socket = this.dial((far) => this.mqttServer.accept(far, PEER));
    return new MqttClient(this.run, socket, vhost, connect);
  }

  stomp(vhost: string): StompClient {
    const socket = this.dial((far) => this.stompServer.accept(far, PEER));
    return new StompClient(this.run, socket, vhost);
  }

  amqp10(vhost: string): Amqp10Client {
    const { broker } = this.run;
    const socket = this.dial((far) => broker.clients.track(new Amqp10Connection(far, PEER, broker, 'amqp10')));
    return new Amqp10Client(this.run, socket, vhost);
  }

  private dial(accept: (far: Duplex) => void): Duplex {
    const [near, far] = pipe();
    accept(far);
    return near;
  }
}
