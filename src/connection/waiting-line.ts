export interface Waiter {
  wake(): void;
}

/** Those who were refused something that they share. The longest waiting is woken first, so none starves. */
export class WaitingLine {
  private readonly waiters = new Set<Waiter>();

  join(waiter: Waiter): void {
    this.waiters.add(waiter);
  }

  has(waiter: Waiter): boolean {
    return this.waiters.size > 0 && this.waiters.has(waiter);
  }

  leave(waiter: Waiter): void {
    this.waiters.delete(waiter);
  }

  /** One that is refused again joins at the back, and by then `hasRoom` is false. */
  wakeWhile(hasRoom: () => boolean): void {
    for (const waiter of this.waiters) {
      if (!hasRoom()) return;
      this.waiters.delete(waiter);
      waiter.wake();
    }
  }
}
