/** What a test has asked to go wrong with confirms. */
export class ConfirmFaults {
  /** This many more publishes on confirming channels are nacked, and reach no queue. */
  nacksLeft = 0;
  /** While there is a set, no confirm is sent. Each in it is called when that ends. */
  private waiting: Set<() => void> | undefined = undefined;

  hold(): void {
    this.waiting ??= new Set();
  }

  /** After a yes, `resume` is called when confirms may be sent again. */
  holdsBack(resume: () => void): boolean {
    return this.waiting?.add(resume) !== undefined;
  }

  release(): void {
    const { waiting = [] } = this;
    this.waiting = undefined;
    for (const resume of waiting) resume();
  }
}
