import { crc32 } from 'node:zlib';
import { preconditionFailed } from '../../message/errors.ts';
import { type FieldTable, showField, stringOf } from '../../message/field.ts';
import type { Routable, Route, Router } from './router.ts';

const HASHED_PROPERTIES = new Map([
  ['message_id', 'messageId'],
  ['correlation_id', 'correlationId'],
  ['timestamp', 'timestamp'],
] as const);

interface WeightedTarget<Target> {
  readonly seed: number;
  /** In the order that they were added. The first route sets the weight. */
  readonly routes: Route<Target>[];
}

/**
 * Weighted rendezvous hashing: each target gets a score from the key and its own name, and the highest wins. A new
 * target therefore takes only its share of the keys, and neither binding order nor a restart changes the result.
 */
export class ConsistentHashRouter<Target extends { readonly name: string }> implements Router<Target> {
  private readonly targets = new Map<Target, WeightedTarget<Target>>();
  private readonly keyOf: (routable: Routable) => string;

  constructor(exchangeArguments: FieldTable) {
    this.keyOf = keySource(exchangeArguments);
  }

  check({ routingKey: weight }: Pick<Route<Target>, 'routingKey'>): void {
    if (!/^[+-]?\d+$/.test(weight)) throw preconditionFailed(`The binding key must be an integer: '${weight}'`);
    if (Number(weight) <= 0) throw preconditionFailed('The binding key must be greater than 0');
  }

  add(route: Route<Target>): void {
    const weighted = this.targets.get(route.target) ?? { seed: scramble(crc32(route.target.name)), routes: [] };
    weighted.routes.push(route);
    this.targets.set(route.target, weighted);
  }

  remove(route: Route<Target>): void {
    const { routes } = this.targets.get(route.target) as WeightedTarget<Target>;
    routes.splice(routes.indexOf(route), 1);
    if (routes.length === 0) this.targets.delete(route.target);
  }

  route(routable: Routable, into: Target[]): void {
    const hash = scramble(crc32(this.keyOf(routable)));
    let winner: Target | undefined;
    let bestScore = 0;
    for (const [target, { seed, routes }] of this.targets) {
      const draw = (scramble((hash + seed) | 0) + 0.5) / 2 ** 32;
      const score = Number(routes[0]?.routingKey) / -Math.log(draw);
      if (score <= bestScore) continue;
      bestScore = score;
      winner = target;
    }
    if (winner) into.push(winner);
  }
}

function keySource(exchangeArguments: FieldTable): (routable: Routable) => string {
  const header = exchangeArguments.get('hash-header');
  const property = exchangeArguments.get('hash-property');
  if (header && property) throw preconditionFailed('hash-header and hash-property are mutually exclusive');
  if (header) {
    const name = showField(header);
    return ({ headers }) => {
      const value = headers.get(name);
      return value ? showField(value) : '';
    };
  }
  if (!property) return ({ keys }) => keys.join('\0');
  const name = HASHED_PROPERTIES.get(stringOf(property) as 'timestamp');
  if (!name) throw preconditionFailed(`Unsupported property: ${showField(property)}`);
  return ({ properties }) => String(properties[name] ?? '');
}

/** Mixes every bit into all the others, which a CRC does not. The constants are MurmurHash3's. */
function scramble(value: number): number {
  let bits = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
  return (bits ^ (bits >>> 16)) >>> 0;
}
