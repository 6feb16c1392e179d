import type { SkipReason } from '../../core/toolbox/report.ts';
import type { InVhost, Message } from '../embedded/types.ts';

export interface SelectOptions extends InVhost {
  /** Conditions such as `header.tenant=acme` or `age>1h`, which must all hold. */
  readonly where?: string | readonly string[] | undefined;
  /** The ids that `list` gives. */
  readonly ids?: readonly number[] | undefined;
  /** At most so many messages. For `list` it is 1,000 by default. */
  readonly limit?: number | undefined;
}

export interface PositionOptions {
  /** In a stream, the offset to start at. Elsewhere, how many messages to pass over. */
  readonly offset?: number | undefined;
  /** In a stream, the time to start at. */
  readonly since?: Date | undefined;
  readonly partition?: number | undefined;
}

export interface ReadOptions extends SelectOptions, PositionOptions {
  /** The name is a delayed exchange's, and not a queue's. */
  readonly delayed?: boolean | undefined;
}

export interface CountOptions extends ReadOptions {
  /** A field to count by, such as `death.reason`. */
  readonly by?: string | undefined;
}

export interface JobOptions extends SelectOptions {
  /** Messages a second, in real time. */
  readonly rate?: number | undefined;
  readonly dryRun?: boolean | undefined;
}

export interface DeleteOptions extends JobOptions {
  /** A delete without `where` or `ids` needs it. */
  readonly all?: boolean | undefined;
}

export interface ReplayOptions extends JobOptions {
  /** By default each message goes to the queue where it died. */
  readonly to?: string | undefined;
}

export interface ImportOptions {
  /** By default each line's own if it exists, and otherwise the default vhost. */
  readonly vhost?: string | undefined;
  /** By default each line's own. */
  readonly queue?: string | undefined;
}

export interface ListedMessage extends Message {
  /** The queue's own number for it, or its offset in a stream. */
  readonly id: number;
  readonly state: 'unacked' | 'delayed' | 'ready';
  readonly redelivered: boolean;
  readonly deliveryCount: number;
  /** Only in a stream. */
  readonly partition: number | undefined;
}

export interface MessageCount {
  readonly count: number;
  /** With `by`: the 1,000 largest groups, largest first. `value` is null for the messages that lack the field. */
  readonly groups: readonly { readonly value: string | null; readonly count: number }[];
}

export interface JobResult {
  readonly matched: number;
  readonly done: number;
  /** How many of those that match were left where they are, by reason. */
  readonly skipped: Partial<Record<SkipReason, number>>;
  /** How many went to each queue. */
  readonly targets: readonly { readonly queue: string; readonly count: number }[];
}

/** What `leveret messages` does. A job that stops early, as at a full queue, rejects, and what it has done stays done. */
export interface TestMessages {
  list(queue: string, options?: ReadOptions): Promise<ListedMessage[]>;
  count(queue: string, options?: CountOptions): Promise<MessageCount>;
  move(from: string, to: string, options?: JobOptions): Promise<JobResult>;
  copy(from: string, to: string, options?: JobOptions & PositionOptions): Promise<JobResult>;
  delete(queue: string, options?: DeleteOptions): Promise<JobResult>;
  replay(queue: string, options?: ReplayOptions): Promise<JobResult>;
  /** Writes a new file, and resolves with the number of messages in it. */
  export(queue: string, file: string, options?: ReadOptions): Promise<number>;
  /** Checks the whole file first. The queues must exist. Resolves with the number of messages. */
  import(file: string, options?: ImportOptions): Promise<number>;
}
