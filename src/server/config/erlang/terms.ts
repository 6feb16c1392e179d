// Parses Erlang terms as data. No error quotes the text, because it may hold a password.
import { InvalidInput } from '../../../runtime/invalid-input.ts';

/** Strings and binaries are both `text`, and a map is a list of pairs. */
export type Term = Scalar | Compound;

export interface Scalar {
  readonly kind: 'atom' | 'number' | 'text';
  readonly text: string;
  readonly place: string;
}

interface Compound {
  readonly kind: 'list' | 'tuple';
  readonly items: Term[];
  readonly place: string;
}

const MAX_DEPTH = 64;

const BLANK = /(?:\s|%.*)*/y;
const ATOM = /[a-z][\w@]*/y;
const QUOTED_ATOM = /'(?:[^'\\]|\\.)*'/sy;
const STRING = /"(?:[^"\\]|\\.)*"/sy;
const NUMBER = /[-+]?\d[\d_]*(?:#[\da-z_]+|\.\d+(?:e[-+]?\d+)?)?/iy;
const FUNCTION = /fun\s+\w+:\w+\/\d+/y;
const SEGMENT_TYPE = /\/[a-z][\w-]*/y;
const ESCAPE = /\\(?:([0-7]{1,3})|x([\da-fA-F]{2})|x\{(10[\da-fA-F]{4}|[\da-fA-F]{1,5})\}|(.))/gs;
const ESCAPED: Record<string, string> = {
  b: '\b',
  d: '\x7f',
  e: '\x1b',
  f: '\f',
  n: '\n',
  r: '\r',
  s: ' ',
  t: '\t',
  v: '\v',
};

/** Parses one term, with or without its full stop. An empty text is an empty list. */
export function parseTerm(source: string, placeOf: (line: number) => string): Term {
  return new Parser(source, placeOf).whole();
}

class Parser {
  private at = 0;
  private line = 1;

  constructor(
    private readonly source: string,
    private readonly placeOf: (line: number) => string,
  ) {
    this.advance('');
  }

  whole(): Term {
    if (this.at === this.source.length) return { kind: 'list', items: [], place: this.placeOf(1) };
    const term = this.term(0);
    this.take('.');
    if (this.at < this.source.length) throw this.expected('nothing more after the closing bracket and its full stop');
    return term;
  }

  private term(depth: number): Term {
    const place = this.placeOf(this.line);
    if (depth > MAX_DEPTH) throw new InvalidInput(`${place}: terms are nested more than ${MAX_DEPTH} deep`);
    const inner = (): Term => this.term(depth + 1);
    if (this.take('[')) return { kind: 'list', items: this.until(']', inner), place };
    if (this.take('{')) return { kind: 'tuple', items: this.until('}', inner), place };
    if (this.take('#{')) return { kind: 'list', items: this.until('}', () => this.pair(inner)), place };
    if (this.take('<<')) {
      return { kind: 'text', text: Buffer.concat(this.until('>>', () => this.segment())).toString(), place };
    }
    const text = this.string();
    if (text !== undefined) return { kind: 'text', text, place };
    const number = this.number();
    if (number !== undefined) return { kind: 'number', text: number, place };
    const quoted = this.match(QUOTED_ATOM);
    const atom = quoted === undefined ? (this.match(FUNCTION) ?? this.match(ATOM)) : unquoted(quoted);
    if (atom !== undefined) return { kind: 'atom', text: atom, place };
    const next = this.source[this.at] ?? '';
    if (/["']/.test(next)) throw this.expected('the end of this quoted text');
    if (next === '#') throw this.expected('an Erlang term. Comments start with %');
    if (/[\]}]/.test(next)) throw this.expected('an Erlang term. A comma may not follow the last item');
    throw this.expected('an Erlang term. Text needs straight double quotes');
  }

  private until<Item>(end: string, item: () => Item): Item[] {
    if (this.take(end)) return [];
    const items = [item()];
    while (this.take(',')) items.push(item());
    if (!this.take(end)) throw this.expected(`a comma or ${end}`);
    return items;
  }

  private pair(term: () => Term): Term {
    const key = term();
    if (!this.take('=>')) throw this.expected('=>');
    return { kind: 'tuple', items: [key, term()], place: key.place };
  }

  private segment(): Buffer {
    const text = this.string();
    const byte = text === undefined ? this.number() : undefined;
    if (text === undefined && byte === undefined) throw this.expected('text in double quotes after <<');
    this.match(SEGMENT_TYPE);
    return text === undefined ? Buffer.of(Number(byte)) : Buffer.from(text);
  }

  /** Strings that follow each other are one. */
  private string(): string | undefined {
    const parts: string[] = [];
    for (let part = this.match(STRING); part !== undefined; part = this.match(STRING)) parts.push(unquoted(part));
    return parts.length > 0 ? parts.join('') : undefined;
  }

  private number(): string | undefined {
    const written = this.match(NUMBER)?.replaceAll('_', '');
    if (written === undefined) return undefined;
    const [base, digits] = written.split('#');
    return String(digits === undefined ? Number(written) : Number.parseInt(digits, Number(base)));
  }

  private take(token: string): boolean {
    const isNext = this.source.startsWith(token, this.at);
    if (isNext) this.advance(token);
    return isNext;
  }

  private match(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.at;
    const token = pattern.exec(this.source)?.[0];
    if (token !== undefined) this.advance(token);
    return token;
  }

  /** Passes a token, and the white space and comments after it. */
  private advance(token: string): void {
    BLANK.lastIndex = this.at + token.length;
    const passed = token + (BLANK.exec(this.source)?.[0] ?? '');
    this.at += passed.length;
    this.line += passed.split('\n').length - 1;
  }

  private expected(what: string): InvalidInput {
    const ending = this.at === this.source.length ? 'the text ends too early: ' : '';
    return new InvalidInput(`${this.placeOf(this.line)}: ${ending}expected ${what}`);
  }
}

function unquoted(token: string): string {
  return token.slice(1, -1).replace(ESCAPE, (_, octal?: string, hex?: string, long?: string, letter = '') => {
    if (letter) return ESCAPED[letter] ?? letter;
    return String.fromCodePoint(octal ? Number.parseInt(octal, 8) : Number.parseInt(hex ?? long ?? '', 16));
  });
}

export const isScalar = (term: Term | undefined): term is Scalar => term !== undefined && 'text' in term;

/** The name and the value of `{name, value}`. */
export function pairOf(term: Term): [name: string, value: Term] | undefined {
  const [name, value, ...more] = term.kind === 'tuple' ? term.items : [];
  return isScalar(name) && value && more.length === 0 ? [name.text, value] : undefined;
}

/** Returns undefined unless the term is a list of nothing but pairs. */
export function pairsOf(term: Term): [name: string, value: Term][] | undefined {
  const pairs = term.kind === 'list' ? term.items.map(pairOf) : undefined;
  return pairs?.every((pair) => pair !== undefined) ? pairs : undefined;
}
