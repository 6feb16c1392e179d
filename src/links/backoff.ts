/** Waits that double with each failure in a row. */
export class Backoff {
  private failures = 0;

  /** A first wait that is above the ceiling is kept. */
  constructor(
    private readonly firstMs: number,
    private readonly ceilingMs: number,
  ) {}

  nextMs(): number {
    return Math.max(this.firstMs, Math.min(this.firstMs * 2 ** this.failures++, this.ceilingMs));
  }

  reset(): void {
    this.failures = 0;
  }
}
