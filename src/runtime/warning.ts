/** Something that works now, and is likely to be a mistake or to cause trouble later. */
export interface Warning {
  /** A stable name, such as `transientQueue`. */
  readonly topic: string;
  /** What is wrong, and what to do. */
  readonly message: string;
  /** Undefined for a warning about the broker's definitions or configuration. */
  readonly vhost?: string | undefined;
  /** The queue that caused it, if one did. */
  readonly queue?: string | undefined;
  /** The exchange or the policy that caused it, if one did. */
  readonly exchange?: string | undefined;
  readonly policy?: string | undefined;
  /** The exchange and the key of the binding that caused it, if one did. */
  readonly source?: string | undefined;
  readonly routingKey?: string | undefined;
  /** The name of the connection that caused it, if one did. */
  readonly peer?: string | undefined;
}
