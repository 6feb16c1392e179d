/** Faults for clients on sockets. Each lasts until it is undone or cleared, or the broker is reset or restarted. */
export interface Faults {
  /** Cuts every connection without a word, as a network does. */
  dropConnections(): Promise<void>;
  /** Closes every connection with 320, as an operator does. */
  closeConnections(reason?: string): Promise<void>;
  /** Raises an alarm: a connection is blocked once it has published. */
  blockPublishers(reason?: string): Promise<void>;
  unblockPublishers(): Promise<void>;
  /** Nacks the next `count` publishes on confirming channels, by default all. They reach no queue. */
  nackPublishes(count?: number): Promise<void>;
  /** Messages are routed as usual, but their confirms wait. */
  holdConfirms(): Promise<void>;
  releaseConfirms(): Promise<void>;
  /** Sends `basic.cancel`, as when a queue is deleted. The queue stays, unless it is auto-delete. */
  cancelConsumers(queue: string, options?: { readonly vhost?: string | undefined }): Promise<void>;
  clear(): Promise<void>;
}
