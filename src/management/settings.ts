export interface HttpSettings {
  /** Such as `/rabbitmq`, or empty. */
  readonly pathPrefix: string;
  readonly maxBodyBytes: number;
  /** Public DNS names under which the plain HTTP port may be reached; `*` for any. */
  readonly allowedHosts: readonly string[];
  /** Other sites whose pages may use the API and AMQP over WebSocket; `*` for any. */
  readonly allowedOrigins: readonly string[];
  readonly strictTransportSecurity: string | undefined;
  /**
   * Whether metrics need a login with the tag `monitoring`. Those of single queues always do on the HTTP port, and
   * unless this is false, also when a public address asks the metrics port for them.
   */
  readonly metricsNeedLogin: boolean | undefined;
  readonly metricsPerObject: boolean;
  readonly mayChangeOperatorPolicies: boolean;
  /** Rates are averages over one to two of these. */
  readonly sampleIntervalMs: number;
  /** Whoever shows this is the broker's operator. */
  readonly token: string | undefined;
}

export const DEFAULT_HTTP_SETTINGS: HttpSettings = {
  pathPrefix: '',
  maxBodyBytes: 32 * 1024 * 1024,
  allowedHosts: [],
  allowedOrigins: [],
  strictTransportSecurity: undefined,
  metricsNeedLogin: undefined,
  metricsPerObject: false,
  mayChangeOperatorPolicies: true,
  sampleIntervalMs: 5000,
  token: undefined,
};

/** On the answer to an import: what was left out, as a percent-encoded JSON list. */
export const NOTES_HEADER = 'x-leveret-notes';
