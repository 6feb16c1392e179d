import type { Route } from '../api-request.ts';

/**
 * Which nodes a request concerns.
 * - `owner`: the one that owns the vhost in its path.
 * - `list`, `overview`: all, with their answers put together.
 * - `finder`: whichever has the thing. `all`: each, and the worst answer counts.
 * - `catalog`: this one, under the catalog's lease. `here`: this one.
 */
export type RouteScope = 'owner' | 'list' | 'overview' | 'finder' | 'all' | 'catalog' | 'here';

/** The first pattern that matches a route decides. */
const SCOPES: [RegExp, RouteScope][] = [
  [/ \/consequences\/(definitions|users)/, 'here'],
  [/ \/(consequences|policy-coverage)\//, 'owner'],
  [/ \/policy-coverage$/, 'list'],
  [/ \/(queues|exchanges|bindings|consumers|trace|losses|why|import|jobs|aliveness-test)\/:vhost/, 'owner'],
  [/^GET \/(vhosts|definitions)\/:vhost(\/connections|\/channels)?$/, 'owner'],
  [/^GET \/(queues(\/detailed)?|exchanges|bindings|consumers|channels|vhosts|nodes|alarms)$/, 'list'],
  [/^GET \/(shovels|links)$/, 'list'],
  [/^GET \/shovels\/:vhost$| \/links\/:vhost| \/shovels\/.*\/restart$/, 'owner'],
  [/^GET \/federation-links(\/state\/down)?$/, 'list'],
  [/ \/federation-links\//, 'owner'],
  [/^GET \/connections(\/username\/:user)?$/, 'list'],
  [/^GET \/overview$/, 'overview'],
  [/ \/(connections|channels|nodes)\/:name/, 'finder'],
  [/^DELETE \/connections\/username\/|\/health\/checks\/alarms$|^POST \/rebalance\//, 'all'],
  [/^GET |\/definitions-check$/, 'here'],
];

export function scopeOf([verb, path]: Route): RouteScope {
  return SCOPES.find(([pattern]) => pattern.test(`${verb} ${path}`))?.[1] ?? 'catalog';
}
