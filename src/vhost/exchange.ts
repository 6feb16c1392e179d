import { stringOf } from '../codec/field.ts';
import type { Router } from '../exchange/router.ts';
import type { Sink } from '../queue/sink.ts';
import type { ExchangeDefinition } from '../store/definitions.ts';
import type { Delays } from './delays.ts';

export type Target = Sink | Exchange;

export class Exchange {
  readonly name: string;
  /** The name of the exchange that gets what matches no binding. The default exchange cannot be one. */
  readonly alternate: string | undefined;
  /** Only an `x-delayed-message` exchange has these. */
  delays: Delays | undefined = undefined;
  /** The last routing that reached it, by which each takes it only once. */
  routedIn = 0;

  constructor(
    readonly definition: ExchangeDefinition,
    readonly router: Router<Target>,
  ) {
    this.name = definition.name;
    this.alternate = stringOf(definition.arguments.get('alternate-exchange')) || undefined;
  }
}
