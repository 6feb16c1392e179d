// HTTP errors, with the statuses and the two spellings of "authorised" that RabbitMQ has.
import type { ContentfulStatusCode } from 'hono/utils/http-status';

export class HttpError extends Error {
  constructor(
    readonly status: ContentfulStatusCode,
    readonly kind: string,
    reason: string,
    readonly headers: Record<string, string> = {},
  ) {
    super(reason);
  }
}

export const badRequest = (reason: string): HttpError => new HttpError(400, 'bad_request', reason);
export const notAuthorised = (reason: string): HttpError => new HttpError(401, 'not_authorised', reason);
export const forbidden = (reason: string): HttpError => new HttpError(403, 'forbidden', reason);
export const unavailable = (reason: string): HttpError => new HttpError(503, 'service_unavailable', reason);

/** Give a reason when it is not the requested thing that is missing, but something that it needs. */
export function notFound(reason?: string): HttpError {
  return reason ? new HttpError(404, 'not_found', reason) : new HttpError(404, 'Object Not Found', 'Not Found');
}

export function found<Thing>(thing: Thing | undefined, reason?: string): Thing {
  if (thing === undefined) throw notFound(reason);
  return thing;
}
