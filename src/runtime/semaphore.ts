import Denque from 'denque';

/** Limits the total weight of the jobs that run at once. Jobs start in order, and one that is too heavy runs alone. */
export class Semaphore {
  private used = 0;
  private readonly waiting = new Denque<{ weight: number; start: () => void }>();

  constructor(private readonly capacity: number) {}

  async run<Result>(weight: number, job: () => Promise<Result>): Promise<Result> {
    if (this.waiting.isEmpty() && this.fits(weight)) this.used += weight;
    else await new Promise<void>((start) => this.waiting.push({ weight, start }));
    try {
      return await job();
    } finally {
      this.used -= weight;
      for (let next = this.waiting.peekFront(); next && this.fits(next.weight); next = this.waiting.peekFront()) {
        this.waiting.shift();
        this.used += next.weight;
        next.start();
      }
    }
  }

  private fits(weight: number): boolean {
    return this.used === 0 || this.used + weight <= this.capacity;
  }
}
