import type { Logger } from './logger.ts';

/** Who changed what. It must hold no secret. */
export interface AuditEntry {
  readonly user: string;
  /** The client's address. */
  readonly peer: string;
  /** What a proxy says of its own client. Anyone can send this. */
  readonly forwardedFor?: string | undefined;
  /** An AMQP method, or an HTTP verb and route. */
  readonly action: string;
  /** The names of what was changed. */
  readonly target: Readonly<Record<string, string>>;
  readonly details?: object | undefined;
}

export function audit(logger: Logger, entry: AuditEntry): void {
  logger.info(entry, 'Audit');
}
