// Two exchange types that send each message to one of their bindings.
import { randomInt } from 'node:crypto';
import { crc32 } from 'node:zlib';
import { preconditionFailed } from '../../message/errors.ts';
import type { Routable, Route, Router } from './router.ts';

abstract class PickOneRouter<Target extends { readonly name: string }> implements Router<Target> {
  private readonly routes = new Set<Route<Target>>();
  /** Sorted by name, so that neither the order of binding nor a restart changes a choice. Built at its first use. */
  private targets: Target[] | undefined = undefined;

  add(route: Route<Target>): void {
    this.routes.add(route);
    this.targets = undefined;
  }

  remove(route: Route<Target>): void {
    this.routes.delete(route);
    this.targets = undefined;
  }

  route(routable: Routable, into: Target[]): void {
    this.targets ??= [...this.routes].map(({ target }) => target).sort((a, b) => (a.name < b.name ? -1 : 1));
    if (this.targets.length > 0) into.push(this.targets[this.pick(routable, this.targets.length)] as Target);
  }

  /** Returns an index below `count`. */
  protected abstract pick(routable: Routable, count: number): number;
}

export class RandomRouter<Target extends { readonly name: string }> extends PickOneRouter<Target> {
  check({ routingKey }: Pick<Route<Target>, 'routingKey'>): void {
    if (routingKey !== '') throw preconditionFailed(`Non empty binding '${routingKey}' key not permitted`);
  }

  protected pick(routable: Routable, count: number): number {
    routable.isRoutedByKeyAlone = false;
    return randomInt(count);
  }
}

export class ModulusHashRouter<Target extends { readonly name: string }> extends PickOneRouter<Target> {
  protected pick({ keys }: Routable, count: number): number {
    return crc32(keys.join('\0')) % count;
  }
}
