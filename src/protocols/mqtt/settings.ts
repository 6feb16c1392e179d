/** RabbitMQ's `mqtt.*` keys. docs/mqtt-reference.md lists them. */
export interface MqttSettings {
  readonly allowsAnonymous: boolean;
  readonly logsInByCertificate: boolean;
  /** The part of a client's certificate that its client id must equal. */
  readonly clientIdFrom: 'subject' | 'commonName' | undefined;
  readonly ignoresColonsInUsername: boolean;
  readonly disconnectsIfUnauthorized: boolean;
  /** Undefined leaves it to the broker's `handshake_timeout`. */
  readonly loginTimeoutMs: number | undefined;
  readonly vhost: string;
  readonly exchange: string;
  readonly maxSessionExpirySeconds: number;
  readonly durableQueueType: 'classic' | 'quorum';
  /** 0 means no limit but the client's own. */
  readonly prefetch: number;
  /** How many messages may wait for a QoS 0 subscriber whose session ends with its connection. 0 means any number. */
  readonly maxQos0Backlog: number;
  readonly maxConnectBytes: number;
  readonly maxPacketBytes: number;
  readonly topicAliasMaximum: number;
  readonly retains: boolean;
  readonly hasSparkplug: boolean;
  readonly addsClientIdHeader: boolean;
}

export const DEFAULT_SETTINGS: MqttSettings = {
  allowsAnonymous: true,
  logsInByCertificate: false,
  clientIdFrom: undefined,
  ignoresColonsInUsername: false,
  disconnectsIfUnauthorized: true,
  loginTimeoutMs: undefined,
  vhost: '/',
  exchange: 'amq.topic',
  maxSessionExpirySeconds: 86_400,
  durableQueueType: 'classic',
  prefetch: 10,
  maxQos0Backlog: 100_000,
  maxConnectBytes: 64 * 1024,
  maxPacketBytes: 16 * 1024 * 1024,
  topicAliasMaximum: 16,
  retains: true,
  hasSparkplug: false,
  addsClientIdHeader: false,
};
