export interface VhostScope {
  /** Limits the call to this vhost. By default it concerns the whole broker. */
  readonly vhost?: string | undefined;
}

/** Faults for clients on sockets. Each lasts until it is undone or cleared, or the broker stops or is reset. */
export interface Faults {
  /** Cuts every connection without a word, as a network does. */
  dropConnections(options?: VhostScope): Promise<void>;
  /** Closes every connection with 320, as an operator does. */
  closeConnections(reason?: string, options?: VhostScope): Promise<void>;
  /** Nothing passes on the connections that are open now, not even a heartbeat or a hang-up. New ones work. */
  freezeConnections(options?: VhostScope): Promise<void>;
  /** What was sent meanwhile arrives. */
  unfreezeConnections(options?: VhostScope): Promise<void>;
  /** Cuts every connection, loses what was not stored yet, and comes back as after a power cut. */
  crash(options?: VhostScope): Promise<void>;
  /** Raises an alarm: a connection is blocked once it has published. */
  blockPublishers(reason?: string, options?: VhostScope): Promise<void>;
  unblockPublishers(options?: VhostScope): Promise<void>;
  /** Nacks the next `count` publishes on confirming channels, by default all. They reach no queue. */
  nackPublishes(count?: number, options?: VhostScope): Promise<void>;
  /** Messages are routed as usual, but their confirms wait. */
  holdConfirms(options?: VhostScope): Promise<void>;
  releaseConfirms(options?: VhostScope): Promise<void>;
  /** Sends `basic.cancel`, as when a queue is deleted. The queue stays, unless it is auto-delete. */
  cancelConsumers(queue: string, options?: { readonly vhost?: string | undefined }): Promise<void>;
  clear(options?: VhostScope): Promise<void>;
}
