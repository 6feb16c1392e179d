import type { Duplex } from 'node:stream';
import type { Broker } from '../../core/broker/broker.ts';
import type { HandedOffClient } from '../../core/session/handoff.ts';
import type { Peer } from '../../core/session/peer.ts';
import { ProtocolServer } from '../shared/protocol-server.ts';
import { ClientIds } from './client-ids.ts';
import { MqttConnection, type MqttContext, PROTOCOL } from './connection.ts';
import { DEFAULT_SETTINGS, type MqttSettings } from './settings.ts';
import { Topics } from './topics.ts';

/** Serves MQTT 3.1, 3.1.1 and 5. */
export class MqttServer extends ProtocolServer<MqttConnection> {
  readonly protocol = PROTOCOL;
  readonly webSocket = { subprotocols: ['mqtt'] };
  private readonly context: MqttContext;

  constructor(broker: Broker, given: Partial<MqttSettings> = {}) {
    super(broker);
    const settings = { ...DEFAULT_SETTINGS, ...given };
    this.context = { settings, topics: new Topics(settings.hasSparkplug), clientIds: new ClientIds() };
  }

  adopt(client: HandedOffClient, connectionsElsewhere: number): void {
    this.accept(client.socket.resume(), client.peer)?.skipHandshake(client, connectionsElsewhere);
  }

  protected connect(socket: Duplex, peer: Peer): MqttConnection {
    return new MqttConnection(socket, peer, this.broker, this.context);
  }
}
