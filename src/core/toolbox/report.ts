// What a job says about itself. The commands and the console use it too, so it imports nothing.

export const ACTIONS = ['count', 'move', 'copy', 'delete', 'replay'] as const;
export type Action = (typeof ACTIONS)[number];

/** Why a message was left where it is. Each completes the words "N messages stay because". */
export const SKIP_REASONS = {
  held: 'a consumer holds them',
  requeued: 'consumers kept requeuing them at the back of the queue',
  taken: 'they were consumed or removed meanwhile',
  expired: 'they have expired',
  too_large: 'they are too large for the filter',
  no_death: 'they have no x-death header that says where they died',
  same_queue: 'they died in this queue',
  queue_gone: 'the queue where they died is gone',
  refused: 'you may not publish to the queue or the exchange that they came from',
  full: 'the queue where they died is full',
} as const;
export type SkipReason = keyof typeof SKIP_REASONS;

export interface Group {
  /** Null for the messages that lack the field. */
  readonly value: string | null;
  readonly count: number;
}

/** The counts of a dry run say what would have been done. */
export interface Progress {
  examined: number;
  matched: number;
  done: number;
  readonly skipped: Partial<Record<SkipReason, number>>;
}

export interface JobReport extends Readonly<Progress> {
  /** `stopped` has a `reason`. What a job has done until then stays done. */
  readonly state: 'running' | 'done' | 'stopped' | 'cancelled';
  readonly reason: string | null;
  /** What a running job is held up by, such as an alarm. */
  readonly waiting_for: string | null;
  /** How many messages the source had at the start, if that is known. */
  readonly total: number | null;
  /** How many went to each queue. */
  readonly targets: readonly { readonly queue: string; readonly count: number }[];
  /** For a count by a field: the largest group first. */
  readonly groups: readonly Group[] | null;
  /** The messages of the groups beyond the limit. */
  readonly ungrouped: number;
}
