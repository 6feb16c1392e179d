export interface StompSettings {
  /** The login of a client that gives none. Without these, it is the broker's anonymous login. */
  readonly defaultUser: string | undefined;
  readonly defaultPassword: string | undefined;
  /** The vhost of a client that sends no `host`. */
  readonly defaultVhost: string;
  /** The exchange behind `/topic`. */
  readonly topicExchange: string;
  readonly requeuesOnNack: boolean;
  /** Whether a client may leave out CONNECT. */
  readonly connectsImplicitly: boolean;
  readonly logsInByCertificate: boolean;
  readonly hidesServer: boolean;
  readonly endsFramesWithNewline: boolean;
  /** Without it, `handshake_timeout` applies. */
  readonly loginTimeoutMs: number | undefined;
  readonly maxFrameBytes: number;
  readonly webSocketFrames: 'text' | 'binary';
  /** Whether the `Authorization` header of a WebSocket's request, if it has one, is the login. */
  readonly usesHttpLogin: boolean;
}

/** RabbitMQ's defaults. */
export const DEFAULT_STOMP_SETTINGS: StompSettings = {
  defaultUser: undefined,
  defaultPassword: undefined,
  defaultVhost: '/',
  topicExchange: 'amq.topic',
  requeuesOnNack: true,
  connectsImplicitly: false,
  logsInByCertificate: false,
  hidesServer: false,
  endsFramesWithNewline: true,
  loginTimeoutMs: undefined,
  maxFrameBytes: 4 * 1024 * 1024,
  webSocketFrames: 'text',
  usesHttpLogin: false,
};
