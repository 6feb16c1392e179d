/** What went wrong, in RabbitMQ's words. Each protocol turns a kind into a code of its own. */
export type ErrorKind =
  | 'ACCESS_REFUSED'
  | 'NOT_FOUND'
  | 'RESOURCE_LOCKED'
  | 'PRECONDITION_FAILED'
  | 'CONNECTION_FORCED'
  | 'RESOURCE_ERROR'
  | 'NOT_ALLOWED'
  | 'NOT_IMPLEMENTED'
  | 'INTERNAL_ERROR'
  | 'FRAME_ERROR'
  | 'SYNTAX_ERROR';

/** A request that the broker refuses. The code that owns the rule throws it, and the protocol adapter reports it. */
export class BrokerError extends Error {
  constructor(
    readonly kind: ErrorKind,
    readonly detail: string,
  ) {
    super(`${kind} - ${detail}`);
  }
}

const errorOf =
  (kind: ErrorKind) =>
  (detail: string): BrokerError =>
    new BrokerError(kind, detail);

export const accessRefused = errorOf('ACCESS_REFUSED');
export const notFound = errorOf('NOT_FOUND');
export const resourceLocked = errorOf('RESOURCE_LOCKED');
export const preconditionFailed = errorOf('PRECONDITION_FAILED');
export const connectionForced = errorOf('CONNECTION_FORCED');
export const resourceError = errorOf('RESOURCE_ERROR');
export const notAllowed = errorOf('NOT_ALLOWED');
export const notImplemented = errorOf('NOT_IMPLEMENTED');
/** For encoded data whose sizes do not add up. */
export const frameError = errorOf('FRAME_ERROR');
/** For encoded data that has no meaning, such as an unknown field type. */
export const syntaxError = errorOf('SYNTAX_ERROR');
