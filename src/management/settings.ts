export interface HttpSettings {
  /** Such as `/rabbitmq`, or empty. */
  readonly pathPrefix: string;
  readonly maxBodyBytes: number;
  /** Public DNS names under which the plain HTTP port accepts the default login, or `*` for any. */
  readonly allowedHosts: readonly string[];
  /** Other sites whose pages may use the API and AMQP over WebSocket, or `*` for any. */
  readonly allowedOrigins: readonly string[];
  readonly strictTransportSecurity: string | undefined;
  /**
   * Whether all metrics need a login with the tag `monitoring`. Per-queue metrics always need one on the HTTP port. On
   * the metrics port they need one for a public address, unless this is false.
   */
  readonly metricsNeedLogin: boolean | undefined;
  readonly metricsPerObject: boolean;
  /** Where the metrics port serves them, with no slash at the end. The HTTP port keeps `/metrics`. */
  readonly metricsPath: string;
  readonly mayChangeOperatorPolicies: boolean;
  /** Rates are averages over one to two of these intervals. */
  readonly sampleIntervalMs: number;
  /** A request with this token acts as the broker's operator. */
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
  metricsPath: '/metrics',
  mayChangeOperatorPolicies: true,
  sampleIntervalMs: 5000,
  token: undefined,
};

/** The header in which an import's answer lists what was left out, as percent-encoded JSON. */
export const NOTES_HEADER = 'x-leveret-notes';
