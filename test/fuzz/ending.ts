/**
 * How a connection ends, as its client sees it: a reply code, or
 * - `open`: it does not;
 * - `left`: the client's own close is answered;
 * - `dropped`: the broker hangs up with no reason given;
 * - `redirected`: it answers with a protocol header, and hangs up.
 */
export type Ending = number | 'open' | 'left' | 'dropped' | 'redirected';
