import { preconditionFailed } from '../../message/errors.ts';
import { type Field, integerOf, showField, TYPE_NAMES } from '../../message/field.ts';
import { fingerprint } from '../../message/fingerprint.ts';
import { decodeText } from '../../message/text.ts';
import { addTo, removeFrom } from '../../runtime/multimap.ts';
import type { Routable, Route, Router } from './router.ts';

const MODES = ['all', 'any', 'all-with-x', 'any-with-x'];

/** An undefined value only requires the header to be present. */
type Condition = [name: string, value: string | undefined];

interface Pattern<Target> {
  readonly target: Target;
  /** Matches are reported in the order in which the bindings were made. */
  readonly ordinal: number;
  readonly needsAll: boolean;
  readonly conditions: Condition[];
  /** The index keys that it is listed under. */
  readonly keys: string[];
}

/** The key of the patterns that match every message. */
const ALWAYS = '';
const keyOf = ([name, value = '']: Condition): string => `${name.length}:${name}${value}`;

/**
 * Tests only the bindings that share a header with the message. A binding that needs any of its conditions is indexed
 * under each. One that needs all is indexed under the one that the fewest others have.
 */
export class HeadersRouter<Target> implements Router<Target> {
  private readonly patterns = new Map<Route<Target>, Pattern<Target>>();
  private readonly index = new Map<string, Set<Pattern<Target>>>();
  private added = 0;

  check(binding: Pick<Route<Target>, 'arguments'>): void {
    modeOf(binding.arguments.get('x-match'));
  }

  add(route: Route<Target>): void {
    const mode = modeOf(route.arguments.get('x-match'));
    const needsAll = mode.startsWith('all');
    const conditions = [...route.arguments]
      .filter(([name]) => isCondition(name, mode))
      .map(([name, value]): Condition => [name, value.type === 'V' ? undefined : comparable(value)]);
    const keys = needsAll ? [this.rarest(conditions.map(keyOf))] : conditions.map(keyOf);
    const pattern = { target: route.target, ordinal: this.added++, needsAll, conditions, keys };
    this.patterns.set(route, pattern);
    for (const key of keys) addTo(this.index, key, pattern);
  }

  remove(route: Route<Target>): void {
    const pattern = this.patterns.get(route) as Pattern<Target>;
    this.patterns.delete(route);
    for (const key of pattern.keys) removeFrom(this.index, key, pattern);
  }

  route(routable: Routable, into: Target[]): void {
    const values = new Map([...routable.headers].map(([name, header]) => [name, comparable(header)]));
    const isMet = ([name, wanted]: Condition): boolean =>
      wanted === undefined ? values.has(name) : values.get(name) === wanted;
    const matches: Pattern<Target>[] = [];
    const tryAll = (key: string): void => {
      for (const pattern of this.index.get(key) ?? []) {
        routable.tests++;
        if (!pattern.needsAll || pattern.conditions.every(isMet)) matches.push(pattern);
      }
    };
    tryAll(ALWAYS);
    for (const [name, value] of values) {
      tryAll(keyOf([name, value]));
      tryAll(keyOf([name, undefined]));
    }
    for (const { target } of matches.sort((a, b) => a.ordinal - b.ordinal)) into.push(target);
  }

  private rarest(keys: string[]): string {
    const countOf = (key: string): number => this.index.get(key)?.size ?? 0;
    return keys.reduce((rarest, key) => (countOf(key) < countOf(rarest) ? key : rarest), keys[0] ?? ALWAYS);
  }
}

/** Whether a binding's argument is compared with the headers. */
export function isCondition(name: string, mode: string): boolean {
  return mode.endsWith('-with-x') ? name !== 'x-match' : !name.startsWith('x-');
}

export function modeOf(match: Field | undefined): string {
  if (!match) return 'all';
  if (match.type !== 'S') {
    throw preconditionFailed(
      `Invalid x-match field type ${TYPE_NAMES[match.type]} (value ${showField(match)}); expected longstr`,
    );
  }
  if (!MODES.includes(match.value)) {
    throw preconditionFailed(
      `Invalid x-match field value '${match.value}'; expected all, any, all-with-x, or any-with-x`,
    );
  }
  return match.value;
}

/** Returns equal strings for values that match: integers of any width, float and double, a string and its bytes. */
function comparable(field: Field): string {
  if (integerOf(field) !== undefined) return `l${field.value}`;
  switch (field.type) {
    case 'f':
    case 'd':
      return `d${field.value}`;
    case 'S':
      return `S${field.value}`;
    case 'x':
      return `S${decodeText(field.value, 0, field.value.length)}`;
    default:
      return fingerprint(field);
  }
}
