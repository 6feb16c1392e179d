import type { Duplex } from 'node:stream';
import type { Broker } from '../../core/broker/broker.ts';
import type { HandedOffClient } from '../../core/session/handoff.ts';
import type { Peer } from '../../core/session/peer.ts';
import { ProtocolServer, type WebSocketRules } from '../shared/protocol-server.ts';
import { PROTOCOL, StompConnection } from './connection.ts';
import { DEFAULT_STOMP_SETTINGS, type StompSettings } from './settings.ts';
import { MessageSplitter } from './websocket-messages.ts';

export class StompServer extends ProtocolServer<StompConnection> {
  readonly protocol = PROTOCOL;
  readonly webSocket: WebSocketRules = {
    subprotocols: ['v12.stomp', 'v11.stomp', 'v10.stomp'],
    splitter: () => new MessageSplitter(this.settings),
  };
  private readonly settings: StompSettings;

  constructor(broker: Broker, settings: Partial<StompSettings> = {}) {
    super(broker);
    this.settings = { ...DEFAULT_STOMP_SETTINGS, ...settings };
  }

  adopt(client: HandedOffClient, connectionsElsewhere: number): void {
    this.accept(client.socket.resume(), client.peer)?.skipHandshake(client, connectionsElsewhere);
  }

  protected connect(socket: Duplex, peer: Peer, authorization?: string): StompConnection {
    return new StompConnection(socket, peer, this.broker, this.settings, authorization);
  }
}
