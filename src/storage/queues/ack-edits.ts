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

/** The edits that one read from the store may lack. Until it is released, it keeps all later edits in memory. */
export class EditsSinceRead {
  constructor(private start: Link | undefined) {}

  latestOf(seq: number): AckEdit | undefined {
    if (!this.start) throw new Error('a page was used after its release');
    let latest: AckEdit | undefined;
    for (let link = this.start.next; link; link = link.next) if (link.edit?.seq === seq) latest = link.edit;
    return latest;
  }

  release(): void {
    this.start = undefined;
  }
}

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
    return new EditsSinceRead(this.lastSynced);
  }
}
