import { EMPTY_TABLE } from '../../message/field.ts';
import type { Route } from './router.ts';
import { TopicRouter } from './topic.ts';

/** A map from binding keys to values, which finds the values for a routing key as a topic exchange would. */
export class TopicMatcher<Value> {
  private readonly router = new TopicRouter<Value>();
  private readonly routes = new Map<string, Route<Value>>();

  set(bindingKey: string, target: Value): void {
    const route = { routingKey: bindingKey, arguments: EMPTY_TABLE, target };
    this.delete(bindingKey);
    this.routes.set(bindingKey, route);
    this.router.add(route);
  }

  delete(bindingKey: string): void {
    const route = this.routes.get(bindingKey);
    if (route) this.router.remove(route);
    this.routes.delete(bindingKey);
  }

  match(routingKey: string): readonly Value[] {
    return this.router.match(routingKey);
  }
}
