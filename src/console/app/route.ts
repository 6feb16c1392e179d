// The URL decides everything that a page shows, so any view can be shared: #/queues/orders?vhost=%2F&message=7
import { useLayoutEffect, useState } from 'preact/hooks';
import { decodeName, encodeName } from '../api/names.ts';
import { lastQueries } from './drafts.ts';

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
    name: name && decodeName(name),
    query: queryIn(search),
  };
}

/** `URLSearchParams` would replace the bytes of a name that is not UTF-8. */
function queryIn(search = ''): Query {
  const pairs = [...search.replaceAll('+', ' ').matchAll(/([^&=]+)=([^&]*)/g)];
  return Object.fromEntries(pairs.map(([, key = '', value = '']) => [decodeName(key), decodeName(value)]));
}

function hashOf({ section, name, query }: Route): string {
  const search = Object.entries(query).flatMap(([key, value]) =>
    value ? `${encodeName(key)}=${encodeName(value)}` : [],
  );
  return `#/${section}${name ? `/${encodeName(name)}` : ''}${search.length > 0 ? `?${search.join('&')}` : ''}`;
}

/** Returns a link to a section as the user left it, with its filter, order and page. */
export function hrefBackTo(section: string): string {
  const last = lastQueries.get(section);
  const applies = last && (last.vhosts === 'all' || last.vhost === currentRoute().query.vhost);
  return hrefTo(section, undefined, applies ? { ...last, vhost: currentRoute().query.vhost } : {});
}

/** Identifies the page that is shown, whatever its filter or tab. */
export function pageKey(): string {
  const { section, name, query } = currentRoute();
  return JSON.stringify([query.vhost, section, name]);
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
  useLayoutEffect(() => {
    const follow = (): void => {
      const present = currentRoute();
      if (!present.name) lastQueries.set(present.section, present.query);
      setRoute(present);
    };
    follow();
    addEventListener('hashchange', follow);
    return () => removeEventListener('hashchange', follow);
  }, []);
  return route;
}
