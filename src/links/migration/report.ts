// What a migration tells its operator.

export interface QueueName {
  readonly vhost: string;
  readonly name: string;
}

/** A figure is undefined where it is not known. */
export interface QueueCounts extends QueueName {
  readonly type: string;
  /** The messages that were waiting at the source. */
  found: number | undefined;
  /** Those that earlier runs stored in Leveret. */
  earlier: number;
  /** Those that this run stored. */
  brought: number;
  /** Those that are in the queue at the end, on each side. */
  atSource: number | undefined;
  inLeveret: number | undefined;
}

export interface Remark {
  readonly subject: string;
  readonly text: string;
}

export class Report {
  /** How many definitions of each section are brought. */
  readonly definitions = new Map<string, number>();
  /** Whether Leveret has stored those. */
  hasImported = false;
  readonly queues: QueueCounts[] = [];
  /** What is not in Leveret, or may not be there exactly once. */
  readonly problems: Remark[] = [];
  /** What is in Leveret, but differs in a way that the operator should know. */
  readonly notes: Remark[] = [];

  problem(subject: string, text: string): void {
    this.problems.push({ subject, text });
  }

  note(subject: string, text: string): void {
    this.notes.push({ subject, text });
  }
}

/** One queue's messages, or the rest of them, stay at the source. The migration goes on with the next queue. */
export class LeftAtSource extends Error {}

/** The reason for leaving messages that could be brought only at a risk, and the two ways on. */
export const orAllowLoss = (reason: string, remedy: string): string =>
  `${reason}. ${remedy}, or accept that with --allow-loss`;

export const placeOf = ({ vhost, name }: QueueName): string => JSON.stringify([vhost, name]);

export const messagesIn = (count: number): string => `${count} ${count === 1 ? 'message' : 'messages'}`;

export const goneFromSource = (count: number): string =>
  `${messagesIn(count)} expired at the source, or went to another consumer`;
