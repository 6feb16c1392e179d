import leven from 'leven';

const MAX_SHOWN_CHARS = 100;

/** Says that a name is unknown, with the nearest known one, or else with all of them. */
export function unknownName(kind: string, given: string, known: readonly string[]): string {
  const name = given.slice(0, MAX_SHOWN_CHARS);
  const distanceOf = (other: string): number => leven(name.toLowerCase(), other.toLowerCase());
  const [nearest = ''] = known.toSorted((a, b) => distanceOf(a) - distanceOf(b));
  const isNear = distanceOf(nearest) <= Math.max(1, Math.floor(nearest.length / 3));
  return `there is no ${kind} '${name}'. ${isNear ? `Did you mean '${nearest}'?` : `There are ${known.join(', ')}`}`;
}
