/** What a test has asked to go wrong with confirms, in the whole broker or in one vhost. */
export class ConfirmFaults {
  /** This many more publishes on confirming channels are nacked, and reach no queue. */
  nacksLeft = 0;
  /** Defined while confirms are held. Its functions are called when they are released. */
  private waiting: Set<() => void> | undefined = undefined;

  /** A vhost suffers the broker's faults as well as its own. */
  constructor(private readonly ofBroker?: ConfirmFaults) {}

  /** Uses up one nack, and returns false if none is left. */
  takeNack(): boolean {
    if (this.nacksLeft === 0) return this.ofBroker?.takeNack() === true;
    this.nacksLeft--;
    return true;
  }

  hold(): void {
    this.waiting ??= new Set();
  }

  /** Returns whether confirms are held. If so, `resume` is called when they are released. */
  waitIfHeld(resume: () => void): boolean {
    return this.waiting?.add(resume) !== undefined || this.ofBroker?.waitIfHeld(resume) === true;
  }

  release(): void {
    const { waiting = [] } = this;
    this.waiting = undefined;
    for (const resume of waiting) resume();
  }
}
