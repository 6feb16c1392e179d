// The URL decides everything that a page shows, so any view can be shared: #/queues/orders?vhost=%2F&message=7
import { useEffect, useState } from 'preact/hooks';

export type Query = Record<string, string | undefined>;

export interface Route {
  readonly section: string;
  /** The item of the section that is shown, such as one queue. */
  readonly name?: string | undefined;
  readonly query: Query;
}

function currentRoute(): Route {
  const [, section, name, search] = /^#\/([^/?]*)(?:\/([^?]+))?\/?(?:\?(.*))?$/.exec(location.hash) ?? [];
  return {
    section: section || 'overview',
    name: name && decoded(name),
    query: Object.fromEntries(new URLSearchParams(search)),
  };
}

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function hashOf({ section, name, query }: Route): string {
  const search = new URLSearchParams(Object.entries(query).flatMap(([key, value]) => (value ? [[key, value]] : [])));
  return `#/${section}${name ? `/${encodeURIComponent(name)}` : ''}${search.size > 0 ? `?${search}` : ''}`;
}

/** Returns a link to another page in the same vhost. */
export function hrefTo(section: string, name?: string, query: Query = {}): string {
  return hashOf({ section, name, query: { vhost: currentRoute().query.vhost, ...query } });
}

/** Returns a link to this page, with some query parameters changed. */
export function hrefWith(changes: Query): string {
  const route = currentRoute();
  return hashOf({ ...route, query: { ...route.query, ...changes } });
}

export function navigate(href: string): void {
  location.hash = href;
}

/** Changes the query without adding a history entry, as suits a filter that is being typed. */
export function replaceQuery(changes: Query): void {
  history.replaceState(null, '', hrefWith(changes));
  dispatchEvent(new Event('hashchange'));
}

export function useRoute(): Route {
  const [route, setRoute] = useState(currentRoute);
  useEffect(() => {
    const follow = () => setRoute(currentRoute());
    follow();
    addEventListener('hashchange', follow);
    return () => removeEventListener('hashchange', follow);
  }, []);
  return route;
}
