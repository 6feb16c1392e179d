// Compares each field that Leveret returns with RabbitMQ's: its name, its JSON type and, where possible, its value.
import {
  type FieldRules,
  OTHER_ITEMS,
  OTHER_TYPES,
  OTHER_VALUES,
  OWN_FIELDS,
  SOMETIMES_ABSENT,
} from './differences.ts';

type Json = Record<string, unknown>;

const IDENTIFYING = ['vhost', 'name', 'user', 'component', 'source', 'destination', 'routing_key'];

const covers = (rules: FieldRules, place: string): boolean => rules.some(([pattern]) => pattern.test(place));
const typeOf = (value: unknown): string => (value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value);
const shown = (value: unknown): string => String(JSON.stringify(value)).slice(0, 200);

function identityOf(item: unknown): string {
  if (typeOf(item) !== 'object') return shown(item);
  const { protocol, ...rest } = item as Json;
  // The API's `listeners` have none of the identifying keys, so their protocol is used.
  return IDENTIFYING.flatMap((key) => rest[key] ?? []).join(' ') || String(protocol ?? '');
}

export class FieldComparison {
  /** The paths at which both brokers had a value of the same type. */
  readonly agreed = new Set<string>();
  private readonly excused = new Set<string>();

  /** The fields that Leveret returned and RabbitMQ never did. */
  get neverSeen(): string[] {
    return [...this.excused].filter((place) => !this.agreed.has(place));
  }

  differences(theirs: unknown, ours: unknown, place: string): string[] {
    if (ours === undefined || covers(OWN_FIELDS, place)) return [];
    if (theirs === undefined && covers(SOMETIMES_ABSENT, place)) {
      this.excused.add(place);
      return [];
    }
    const unlike = [`${place}: RabbitMQ has ${shown(theirs)}, Leveret ${shown(ours)}`];
    if (typeOf(theirs) !== typeOf(ours)) return covers(OTHER_TYPES, place) ? [] : unlike;
    this.agreed.add(place);
    if (Array.isArray(ours)) return this.ofLists(theirs as unknown[], ours, place);
    if (typeOf(ours) !== 'object') return theirs === ours || covers(OTHER_VALUES, place) ? [] : unlike;
    return Object.entries(ours as Json).flatMap(([key, value]) =>
      this.differences((theirs as Json)[key], value, key === 'items' ? place : `${place}.${key}`),
    );
  }

  /** Items are paired by identity, because RabbitMQ promises no order. */
  private ofLists(theirs: unknown[], ours: unknown[], place: string): string[] {
    const unpaired = [...theirs];
    const onlyOurs: unknown[] = [];
    const within = ours.flatMap((item) => {
      const index = unpaired.findIndex((other) => identityOf(other) === identityOf(item));
      if (index >= 0) return this.differences(unpaired.splice(index, 1)[0], item, place);
      onlyOurs.push(item);
      return [];
    });
    const unexplained = (items: unknown[], broker: string): string[] =>
      items
        .map((item) => `${place} ${identityOf(item)}`)
        .filter((item) => !covers(OTHER_ITEMS, item))
        .map((item) => `${item}: only ${broker} has it`);
    return [...within, ...unexplained(unpaired, 'RabbitMQ'), ...unexplained(onlyOurs, 'Leveret')];
  }
}
