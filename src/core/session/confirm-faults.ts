/** What a test has asked to go wrong with confirms. */
export class ConfirmFaults {
  /** This many more publishes on confirming channels are nacked, and reach no queue. */
  nacksLeft = 0;
  /** Defined while confirms are held. Its functions are called when they are released. */
  private waiting: Set<() => void> | undefined = undefined;

  hold(): void {
    this.waiting ??= new Set();
  }

  /** Returns whether confirms are held. If so, `resume` is called when they are released. */
  waitIfHeld(resume: () => void): boolean {
    return this.waiting?.add(resume) !== undefined;
  }

  release(): void {
    const { waiting = [] } = this;
    this.waiting = undefined;
    for (const resume of waiting) resume();
  }
}
