// RabbitMQ's scopes, such as `read:VHOST/NAME` and `write:VHOST/EXCHANGE/KEY`, once their prefix is taken off.
import type { Right } from '../../rights.ts';
import type { Claims } from '../backend.ts';

/** The texts between a pattern's stars. */
type Wildcard = readonly string[];

export interface Scope {
  readonly right: Right;
  readonly name: Wildcard;
  /** Without it, the scope allows no routing key of a topic exchange. */
  readonly routingKey: Wildcard | undefined;
}

const PERMISSION = /^(configure|write|read):([^/]*)\/([^/]*)(?:\/([^/]*))?$/;

/** The scopes that apply in a vhost. Those that are no permissions, or are malformed, are left out. */
export function scopesIn(vhost: string, texts: readonly string[], claims: Claims): Scope[] {
  const valueFor = (variable: string): string => {
    const value = variable === 'vhost' ? vhost : claims[variable];
    return typeof value === 'string' ? value : variable;
  };
  // A variable's value is only text, so a user who can choose a name gains nothing by a `*` or a `/` in it.
  const expand = (part: string): string =>
    part
      .split(/\{([^{}]*)\}/)
      .map((piece, index) => (index % 2 === 1 ? valueFor(piece) : decodeURIComponent(piece.replaceAll('+', ' '))))
      .join('');
  const wildcardOf = (pattern: string): Wildcard => pattern.split('*').map(expand);
  return texts.flatMap((text) => {
    const [, right, vhosts = '', name = '', key] = PERMISSION.exec(text) ?? [];
    try {
      if (!right || !matches(wildcardOf(vhosts), vhost)) return [];
      const routingKey = key === undefined ? undefined : wildcardOf(key);
      return { right: right as Right, name: wildcardOf(name), routingKey };
    } catch {
      // A percent sign begins no escape.
      return [];
    }
  });
}

/** As in RabbitMQ, each part is taken where it first occurs, so `*.log` does not match `a.log.log`. */
export function matches(parts: Wildcard, text: string): boolean {
  const first = parts[0] as string;
  if (!text.startsWith(first)) return false;
  let end = first.length;
  for (let index = 1; index < parts.length; index++) {
    const part = parts[index] as string;
    if (part === '' && index === parts.length - 1) return true;
    const start = text.indexOf(part, end);
    if (start < 0) return false;
    end = start + part.length;
  }
  return end === text.length;
}
