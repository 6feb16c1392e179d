/** A mistake in one frame. As in RabbitMQ, it is answered with an ERROR frame, and the connection stays open. */
export class StompError extends Error {
  constructor(
    /** The ERROR frame's `message` header. */
    readonly summary: string,
    detail: string,
  ) {
    super(detail);
  }
}

/** For a header whose value cannot be used. */
export const badValue = (name: string, wanted: string): StompError =>
  new StompError('Processing error', `The header '${name}' must be ${wanted}\n`);
