import leven from 'leven';

const MAX_SHOWN_CHARS = 100;

/** Says that a name is unknown, with the nearest of the candidates, or else with all the known names. */
export function unknownName(kind: string, given: string, known: readonly string[], candidates = known): string {
  const name = given.slice(0, MAX_SHOWN_CHARS);
  const distanceOf = (other: string): number => leven(name.toLowerCase(), other.toLowerCase());
  const [nearest = ''] = candidates.toSorted((a, b) => distanceOf(a) - distanceOf(b));
  const isNear = distanceOf(nearest) <= Math.min(3, Math.ceil(nearest.length / 4));
  return `there is no ${kind} '${name}'. ${isNear ? `Did you mean '${nearest}'?` : `There are ${known.join(', ')}`}`;
}
