/** Random choices that depend only on the seed. */
export class Random {
  private state: number;

  constructor(seed: number) {
    this.state = scramble(seed);
  }

  /** An integer from 0 up to, but not including, the bound. */
  below(bound: number): number {
    this.state = (this.state + 0x9e3779b9) | 0;
    return Math.floor((scramble(this.state) / 2 ** 32) * bound);
  }

  between(least: number, most: number): number {
    return least + this.below(most - least + 1);
  }

  percent(chance: number): boolean {
    return this.below(100) < chance;
  }

  pick<T>(choices: readonly [T, ...T[]]): T;
  pick<T>(choices: readonly T[]): T | undefined;
  pick<T>(choices: readonly T[]): T | undefined {
    return choices[this.below(choices.length)];
  }

  weighted<T>(choices: readonly (readonly [weight: number, choice: T])[]): T {
    let ticket = this.below(choices.reduce((total, [weight]) => total + weight, 0));
    for (const [weight, choice] of choices) {
      ticket -= weight;
      if (ticket < 0) return choice;
    }
    throw new Error('no choice has any weight');
  }
}

/** MurmurHash3's finaliser, so that neighbouring seeds give unrelated programs. */
function scramble(value: number): number {
  const first = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  const second = Math.imul(first ^ (first >>> 13), 0xc2b2ae35);
  return (second ^ (second >>> 16)) >>> 0;
}
