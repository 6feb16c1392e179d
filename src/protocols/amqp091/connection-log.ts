import type { Peer } from '../../core/session/peer.ts';
import type { Logger } from '../../runtime/logger.ts';
import { inAmqpTerms, internalError, ProtocolError } from './codec/protocol-error.ts';

/** The log of one connection. Every line names its peer. */
export class ConnectionLog {
  constructor(
    private readonly logger: Logger,
    private readonly peer: Peer,
  ) {}

  /** Logs what was thrown, and returns the error to send. Anything but a refusal is a bug, and becomes a 541. */
  report(thrown: unknown, channel: number): ProtocolError {
    const error = inAmqpTerms(thrown);
    if (!(error instanceof ProtocolError)) {
      this.logger.error({ peer: this.peer.name, channel, err: error }, 'Internal error');
      return internalError('see the broker log');
    }
    const outcome = error.scope === 'channel' ? 'Channel closed' : 'Connection closed';
    this.warn({ channel, code: error.code, cause: error.message }, `${outcome} for an error`);
    return error;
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
