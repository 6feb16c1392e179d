import { preconditionFailed } from '../../message/errors.ts';
import { type Field, type FieldTable, showField, TYPE_NAMES } from '../../message/field.ts';
import { fingerprint } from '../../message/fingerprint.ts';
import { decodeText } from '../../message/text.ts';
import type { Routable, Route, Router } from './router.ts';

const MODES = ['all', 'any', 'all-with-x', 'any-with-x'];

interface Pattern {
  readonly needsAll: boolean;
  /** An undefined value only requires the header to be present. */
  readonly wanted: [name: string, value: string | undefined][];
}

export class HeadersRouter<Target> implements Router<Target> {
  private readonly patterns = new Map<Route<Target>, Pattern>();

  check(binding: Pick<Route<Target>, 'arguments'>): void {
    modeOf(binding.arguments.get('x-match'));
  }

  add(route: Route<Target>): void {
    this.patterns.set(route, compile(route.arguments));
  }

  remove(route: Route<Target>): void {
    this.patterns.delete(route);
  }

  route({ headers }: Routable, into: Target[]): void {
    const values = new Map<string, string>();
    const isMet = ([name, wanted]: Pattern['wanted'][number]): boolean => {
      const header = headers.get(name);
      if (!header || wanted === undefined) return header !== undefined;
      if (!values.has(name)) values.set(name, comparable(header));
      return values.get(name) === wanted;
    };
    for (const [{ target }, { needsAll, wanted }] of this.patterns) {
      if (needsAll ? wanted.every(isMet) : wanted.some(isMet)) into.push(target);
    }
  }
}

function compile(bindingArguments: FieldTable): Pattern {
  const mode = modeOf(bindingArguments.get('x-match'));
  return {
    needsAll: mode.startsWith('all'),
    wanted: [...bindingArguments]
      .filter(([name]) => isCondition(name, mode))
      .map(([name, value]) => [name, value.type === 'V' ? undefined : comparable(value)]),
  };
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
  switch (field.type) {
    case 'b':
    case 'B':
    case 's':
    case 'u':
    case 'I':
    case 'i':
    case 'l':
      return `l${field.value}`;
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
