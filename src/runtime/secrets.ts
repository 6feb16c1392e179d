// Removes passwords from all that links show: logs, errors, statuses, events and the console.

/** Removes the credentials and the query, which may hold a key's password. It needs no valid URI. */
function withoutCredentials(uri: string): string {
  const [scheme = ''] = /^\s*\w+:(\\?\/){2}/.exec(uri) ?? [];
  const [before = ''] = uri.split('?', 1);
  // An @ after a ? may end a password or be inside one, so nothing can be shown.
  if (uri.includes('@', before.length)) return scheme;
  return scheme + before.slice(Math.max(scheme.length, before.lastIndexOf('@') + 1));
}

/** For a sentence that may quote URIs. It takes a space for a URI's end, so it would miss part of a typed password. */
export function textWithoutSecrets(text: string): string {
  return text.replace(/amqps?:(\\?\/){2}(\\.|[^\s"])+/gi, withoutCredentials);
}

/** For a parameter's JSON value. Under a key such as `src-uri`, every string counts as a URI. */
export function valueWithoutSecrets(value: unknown, isUri = false): unknown {
  if (typeof value === 'string') {
    // A password may have spaces, so a URI reaches to the end of its string.
    return isUri ? withoutCredentials(value) : value.replace(/amqps?:\/\/.*/is, withoutCredentials);
  }
  if (Array.isArray(value)) return value.map((item) => valueWithoutSecrets(item, isUri));
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, valueWithoutSecrets(item, isUri || /uris?$/i.test(key))]),
  );
}
