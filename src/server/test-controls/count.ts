import { InvalidInput } from '../../runtime/invalid-input.ts';

export function checkCount(count: number): number {
  if (count === Infinity || (Number.isInteger(count) && count >= 0)) return count;
  throw new InvalidInput('the count must be a whole number from 0 up');
}
