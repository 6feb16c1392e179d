import { type AST, RegExpParser } from '@eslint-community/regexpp';
import { InvalidInput } from '../invalid-input.ts';
import { errorText } from '../startup-error.ts';
import { compileMatcher } from './matcher.ts';

export const MAX_PATTERN_LENGTH = 8192;
/** The limit on a pattern's size, after counted repeats are expanded. */
const MAX_STEPS = 16_384;
const MAX_REMEMBERED = 1024;
const IGNORE_CASE = '(?i)';

/** An unanchored regular expression for permissions and policies. Its matching time is bounded: see matcher.ts. */
export class Pattern {
  /** Text that every match starts with. */
  readonly prefix: string;
  /** Text that every match contains. Looking for it first spares most names the matcher. */
  private readonly infix: string;
  private readonly match: ((text: string) => boolean) | undefined;
  private readonly remembered = new Map<string, boolean>();

  constructor(
    readonly source: string,
    maxSteps = MAX_STEPS,
  ) {
    const compiled = source === '.*' || source === '' ? undefined : compile(source, maxSteps);
    this.match = compiled?.match;
    this.prefix = compiled?.prefix ?? '';
    this.infix = compiled?.infix ?? '';
  }

  matches(text: string): boolean {
    if (!this.match) return true;
    if (!text.includes(this.infix)) return false;
    let result = this.remembered.get(text);
    if (result === undefined) {
      if (this.remembered.size >= MAX_REMEMBERED) this.remembered.clear();
      result = this.match(text);
      this.remembered.set(text, result);
    }
    return result;
  }
}

/** Escapes text, so that a pattern matches it literally. */
export function literally(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}

function literalsOf({ alternatives: [only, ...others] }: AST.Pattern): { prefix: string; infix: string } {
  // An escaped letter, such as `\A`, is a plain character to the parser but not to the matcher.
  const hasEscapedLetter = only?.elements.some(({ type, raw }) => type === 'Character' && /^\\[a-z]/i.test(raw));
  const elements = only && others.length === 0 && !hasEscapedLetter ? only.elements : [];
  const runs = [''];
  for (const element of elements) {
    if (element.type === 'Character' && element.value < 0x80)
      runs[runs.length - 1] += String.fromCharCode(element.value);
    else runs.push('');
  }
  const isAnchored = elements[0]?.type === 'Assertion' && elements[0].kind === 'start';
  const infix = runs.reduce((longest, run) => (run.length > longest.length ? run : longest));
  return { prefix: isAnchored ? (runs[1] as string) : '', infix };
}

function compile(source: string, maxSteps: number) {
  if (source.length > MAX_PATTERN_LENGTH) {
    throw new InvalidInput(
      `a pattern of ${source.length} characters is longer than the limit of ${MAX_PATTERN_LENGTH}`,
    );
  }
  const ignoresCase = source.startsWith(IGNORE_CASE);
  try {
    const tree = new RegExpParser().parsePattern(source.slice(ignoresCase ? IGNORE_CASE.length : 0));
    const literals = ignoresCase ? { prefix: '', infix: '' } : literalsOf(tree);
    return { ...literals, match: compileMatcher(tree, ignoresCase, maxSteps) };
  } catch (error) {
    const cause = error instanceof RangeError ? 'it is nested too deeply' : errorText(error).replace(/^.*\/: /s, '');
    throw new InvalidInput(`'${source}' is not a usable regular expression: ${cause}`);
  }
}
