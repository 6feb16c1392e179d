import type { AckState } from './ack-state.ts';

/** A segment's ack state, as one batch stores it. */
export interface AckEdit {
  /** The segment's first sequence number. */
  readonly seq: number;
  readonly ticket: number;
  /** It changes only while its batch is open. */
  state: AckState;
}

interface Link {
  readonly edit: AckEdit | undefined;
  next: Link | undefined;
}

/** Returns the latest edit of a segment that a read from the store may lack. */
export type EditsSinceRead = (seq: number) => AckEdit | undefined;

/**
 * The changes to the ack states of segments that are not in memory. A read lacks those that were not synced when it
 * began, and those made since. They form a chain, of which each read keeps the part that it needs.
 */
export class AckEdits {
  private lastSynced: Link = { edit: undefined, next: undefined };
  private last = this.lastSynced;

  /** Returns a function to call once the edit is synced. */
  add(edit: AckEdit): () => void {
    const link = { edit, next: undefined };
    this.last.next = link;
    this.last = link;
    return () => {
      this.lastSynced = link;
    };
  }

  /** Call it just before a read. */
  beginRead(): EditsSinceRead {
    const start = this.lastSynced;
    return (seq) => {
      let latest: AckEdit | undefined;
      for (let link = start.next; link; link = link.next) if (link.edit?.seq === seq) latest = link.edit;
      return latest;
    };
  }
}
