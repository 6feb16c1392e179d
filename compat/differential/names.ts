// Translates between the names in a program and the names in one run of it.
import { randomBytes } from 'node:crypto';
import { LOGIN, OWN, SERVER_NAMED } from './program.ts';

const SERVER_MADE = /amq\.(?:gen|ctag)-[\w-]{22}/g;

/**
 * The prefix has a fixed length and no dots, so that it neither moves where a reply text is cut nor splits a topic key.
 */
export const uniquePrefix = (): string => `${randomBytes(5).toString('hex')}-`;

export class Names {
  private readonly prefix = uniquePrefix();
  private readonly chosen = new Map<string, string>();
  private readonly placeholders = new Map<string, string>();
  private readonly login: string;
  private readonly vhost: string;

  constructor(url: URL) {
    this.login = decodeURIComponent(url.username) || 'guest';
    this.vhost = decodeURIComponent(url.pathname.slice(1)) || '/';
  }

  /** Records the name that the broker chose for a placeholder. */
  learn(placeholder: string, name: string): void {
    if (!placeholder.startsWith(SERVER_NAMED) || name.startsWith(this.prefix)) return;
    this.chosen.set(placeholder, name);
    this.placeholders.set(name, placeholder);
  }

  /** Copies a name, method or properties, replacing the program's names with this run's. */
  toWire<T>(value: T): T {
    if (typeof value === 'string') return this.wireName(value) as T;
    if (typeof value !== 'object' || value === null || Buffer.isBuffer(value)) return value;
    if (Array.isArray(value)) return value.map((element) => this.toWire(element)) as T;
    if (value instanceof Map) return new Map([...value].map(([key, entry]) => [key, this.toWire(entry)])) as T;
    return Object.fromEntries(Object.entries(value).map(([key, entry]) => [key, this.toWire(entry)])) as T;
  }

  /** Replaces this run's names with the program's, in a text from the broker. */
  fromWire(text: string): string {
    return text
      .replaceAll(this.prefix, OWN)
      .replace(SERVER_MADE, (name) => this.placeholders.get(name) ?? `${SERVER_NAMED}-unknown`)
      .replaceAll(`vhost '${this.vhost}'`, "vhost '/'")
      .replaceAll(`user was '${this.login}'`, `user was '${LOGIN}'`)
      .replaceAll(`userId="${this.login}"`, `userId="${LOGIN}"`);
  }

  private wireName(name: string): string {
    if (!name.startsWith(OWN)) return name;
    return name === LOGIN ? this.login : (this.chosen.get(name) ?? this.prefix + name.slice(OWN.length));
  }
}
