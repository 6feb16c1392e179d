/**
 * - `header`, `handshake`, `running`: the usual way.
 * - `draining`: the client has sent a close, and what it sent before that is being finished.
 * - `closing`: we have sent a close, and wait for the answer.
 * - `ignoringInput`: the connection is over, or belongs to the cluster now.
 */
export type ConnectionState = 'header' | 'handshake' | 'running' | 'draining' | 'closing' | 'ignoringInput';
