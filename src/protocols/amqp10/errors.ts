import { Undecided } from '../../auth/undecided.ts';
import { composite } from '../../message/amqp10/composite.ts';
import { amqp, type Value } from '../../message/amqp10/value.ts';
import { BrokerError, type ErrorKind } from '../../message/errors.ts';

/** What an error ends. */
type Scope = 'link' | 'session' | 'connection';

/** An error as AMQP 1.0 reports it. `condition` is without its prefix `amqp:`. */
export class AmqpError extends BrokerError {
  constructor(
    readonly scope: Scope,
    readonly condition: string,
    description = '',
    readonly info: Value = null,
  ) {
    super('NOT_ALLOWED', description);
    this.message = `amqp:${condition}${description && ` - ${description}`}`;
  }

  get encoded(): Value {
    return composite('error', [
      amqp.symbol(`amqp:${this.condition}`),
      amqp.string(this.detail || undefined),
      this.info,
    ]);
  }
}

export const linkError = (condition: string, description?: string): AmqpError =>
  new AmqpError('link', condition, description);

export const sessionError = (condition: string, description: string): AmqpError =>
  new AmqpError('session', condition, description);

export const connectionError = (condition: string, description: string): AmqpError =>
  new AmqpError('connection', condition, description);

const BY_KIND: Record<ErrorKind, [Scope, string]> = {
  ACCESS_REFUSED: ['session', 'unauthorized-access'],
  NOT_FOUND: ['link', 'not-found'],
  RESOURCE_LOCKED: ['link', 'resource-locked'],
  PRECONDITION_FAILED: ['link', 'precondition-failed'],
  NOT_ALLOWED: ['link', 'not-allowed'],
  NOT_IMPLEMENTED: ['link', 'not-implemented'],
  RESOURCE_ERROR: ['link', 'resource-limit-exceeded'],
  SYNTAX_ERROR: ['link', 'decode-error'],
  FRAME_ERROR: ['link', 'decode-error'],
  INTERNAL_ERROR: ['link', 'internal-error'],
  CONNECTION_FORCED: ['connection', 'internal-error'],
};

/** Translates a refusal. Anything else is thrown on: a bug, or a wait for a login back end. */
export function refusalOf(thrown: unknown): AmqpError {
  if (thrown instanceof AmqpError) return thrown;
  if (!(thrown instanceof BrokerError) || thrown instanceof Undecided) throw thrown;
  return new AmqpError(...BY_KIND[thrown.kind], descriptionOf(thrown));
}

function descriptionOf({ kind, detail }: BrokerError): string {
  // The second sentence is about declaring, which a link does not do.
  if (kind === 'RESOURCE_LOCKED') return detail.replace(/\. It could be originally declared.*$/, '');
  return kind === 'CONNECTION_FORCED' ? `Connection forced: ${detail}` : detail;
}

export const tooLarge = (bytes: number, maxBytes: number): AmqpError =>
  sessionError(
    'link:message-size-exceeded',
    `message size (${bytes} bytes) > maximum message size (${maxBytes} bytes)`,
  );
