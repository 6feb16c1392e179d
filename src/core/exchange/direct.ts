import { addTo, removeFrom } from '../../runtime/multimap.ts';
import type { Routable, Route, Router } from './router.ts';

export class DirectRouter<Target> implements Router<Target> {
  private readonly byKey = new Map<string, Set<Route<Target>>>();

  add(route: Route<Target>): void {
    addTo(this.byKey, route.routingKey, route);
  }

  remove(route: Route<Target>): void {
    removeFrom(this.byKey, route.routingKey, route);
  }

  route({ keys }: Routable, into: Target[]): void {
    for (const key of keys) {
      const routes = this.byKey.get(key);
      if (routes) for (const { target } of routes) into.push(target);
    }
  }
}
