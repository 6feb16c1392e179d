import type { Peer } from '../../core/session/peer.ts';
import { BrokerError } from '../../message/errors.ts';
import type { Logger } from '../../runtime/logger.ts';

/** The log of one connection. Every line names its peer. */
export class ConnectionLog {
  constructor(
    private readonly logger: Logger,
    private readonly peer: Peer,
  ) {}

  /** Logs a bug, and returns the error for the client, which says nothing of it. */
  reportBug(thrown: unknown, fields?: object): BrokerError {
    this.logger.error({ peer: this.peer.name, ...fields, err: thrown }, 'Internal error');
    return new BrokerError('INTERNAL_ERROR', 'see the broker log');
  }

  debug(fields: object, message: string): void {
    this.logger.debug({ peer: this.peer.name, ...fields }, message);
  }

  info(message: string): void {
    this.logger.info({ peer: this.peer.name }, message);
  }

  warn(fields: object, message: string): void {
    this.logger.warn({ peer: this.peer.name, ...fields }, message);
  }
}
