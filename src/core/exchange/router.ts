import type { FieldTable } from '../../message/field.ts';
import type { Properties } from '../../message/generated/properties.ts';
import { headersOf, type Message, propertiesOf } from '../../message/message.ts';

/** The part of a binding that a router uses. */
export interface Route<Target> {
  readonly routingKey: string;
  readonly arguments: FieldTable;
  readonly target: Target;
}

export interface Router<Target> {
  /** Throws if the binding is invalid for this type of exchange. */
  check?(binding: Omit<Route<Target>, 'target'>): void;
  add(route: Route<Target>): void;
  remove(route: Route<Target>): void;
  /** Appends every matching target, possibly more than once. */
  route(routable: Routable, into: Target[]): void;
}

/** A message that is being routed. Its headers are decoded at most once, and only if a router needs them. */
export class Routable {
  readonly keys: readonly string[];
  /** How many bindings were tested. A router whose work can exceed its matches adds to this. */
  tests = 0;
  /** False once a router's choice has depended on more than the message's routing key. */
  isRoutedByKeyAlone: boolean;
  private decodedHeaders: FieldTable | undefined = undefined;

  constructor(private readonly message: Message) {
    const { routingKey, copyKeys } = message;
    this.keys = copyKeys ? [...new Set([routingKey, ...copyKeys.cc, ...copyKeys.bcc])] : [routingKey];
    this.isRoutedByKeyAlone = !copyKeys;
  }

  get routingKey(): string {
    return this.message.routingKey;
  }

  get properties(): Properties {
    this.isRoutedByKeyAlone = false;
    return propertiesOf(this.message);
  }

  get headers(): FieldTable {
    this.isRoutedByKeyAlone = false;
    this.decodedHeaders ??= headersOf(this.message);
    return this.decodedHeaders;
  }
}
