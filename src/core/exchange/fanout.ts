import type { Routable, Route, Router } from './router.ts';

export class FanoutRouter<Target> implements Router<Target> {
  private readonly routes = new Set<Route<Target>>();

  add(route: Route<Target>): void {
    this.routes.add(route);
  }

  remove(route: Route<Target>): void {
    this.routes.delete(route);
  }

  route(_routable: Routable, into: Target[]): void {
    for (const { target } of this.routes) into.push(target);
  }
}
