/** The diagnostics channel on which a broker says that it has started. The code that a start needs is compiled by then. */
export const STARTED_CHANNEL = 'leveret:started';
