import { badRequest, HttpError } from './errors.ts';

export const ONCE_HEADER = 'x-leveret-once';

const MAX_ID_LENGTH = 64;
const MAX_REMEMBERED = 10_000;

/** A browser sends a request again, unasked, if its connection is cut before the answer. This refuses the repeat. */
export class Repeats {
  /** Oldest first. */
  private readonly seen = new Set<string>();

  /** Throws if a recent request had this id. */
  check(id: string | undefined): void {
    if (id === undefined) return;
    if (id.length > MAX_ID_LENGTH) throw badRequest(`${ONCE_HEADER} may have ${MAX_ID_LENGTH} characters`);
    if (this.seen.has(id)) throw new HttpError(409, 'repeated_request', 'This request has been received before');
    this.seen.add(id);
    const [oldest = ''] = this.seen;
    if (this.seen.size > MAX_REMEMBERED) this.seen.delete(oldest);
  }
}
