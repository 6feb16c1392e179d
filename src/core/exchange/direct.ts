import type { Routable, Route, Router } from './router.ts';

export class DirectRouter<Target> implements Router<Target> {
  private readonly byKey = new Map<string, Set<Route<Target>>>();

  add(route: Route<Target>): void {
    this.byKey.set(route.routingKey, (this.byKey.get(route.routingKey) ?? new Set()).add(route));
  }

  remove(route: Route<Target>): void {
    const routes = this.byKey.get(route.routingKey);
    routes?.delete(route);
    if (routes?.size === 0) this.byKey.delete(route.routingKey);
  }

  route({ keys }: Routable, into: Target[]): void {
    for (const key of keys) {
      const routes = this.byKey.get(key);
      if (routes) for (const { target } of routes) into.push(target);
    }
  }
}
