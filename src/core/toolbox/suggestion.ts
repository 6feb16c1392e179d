import { didYouMean } from '../../runtime/suggestion.ts';

const MAX_SHOWN_CHARS = 100;

/** Says that a name is unknown, with the nearest of the candidates, or else with all the known names. */
export function unknownName(kind: string, given: string, known: readonly string[], candidates = known): string {
  const name = given.slice(0, MAX_SHOWN_CHARS);
  return `there is no ${kind} '${name}'.${didYouMean(name, candidates) || ` There are ${known.join(', ')}`}`;
}
