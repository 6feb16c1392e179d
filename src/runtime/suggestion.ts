// Finds the name that a misspelt one was meant to be.
import leven from 'leven';

const MAX_EDITS = 3;
/** A short name allows fewer edits, or any other short name would be near it. */
const CHARS_PER_EDIT = 4;

/** Ignores case. Returns undefined if no known name is near. */
function nearestName(given: string, known: Iterable<string>, maxEdits: number): string | undefined {
  let nearest: string | undefined;
  let least = Infinity;
  for (const name of known) {
    const allowed = Math.min(maxEdits, Math.ceil(name.length / CHARS_PER_EDIT));
    if (name === given || Math.abs(name.length - given.length) > allowed) continue;
    const edits = leven(given.toLowerCase(), name.toLowerCase());
    if (edits <= allowed && edits < least) [nearest, least] = [name, edits];
  }
  return nearest;
}

/** A sentence to append to an error, with its leading space. It is empty if no known name is near. */
export function didYouMean(given: string, known: Iterable<string>, maxEdits = MAX_EDITS): string {
  const nearest = nearestName(given, known, maxEdits);
  return nearest === undefined ? '' : ` Did you mean '${nearest}'?`;
}
