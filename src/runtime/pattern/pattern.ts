import { RegExpParser } from '@eslint-community/regexpp';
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
  private readonly match: ((text: string) => boolean) | undefined;
  private readonly remembered = new Map<string, boolean>();

  constructor(
    readonly source: string,
    maxSteps = MAX_STEPS,
  ) {
    this.match = source === '.*' || source === '' ? undefined : compile(source, maxSteps);
  }

  matches(text: string): boolean {
    if (!this.match) return true;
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

function compile(source: string, maxSteps: number): (text: string) => boolean {
  if (source.length > MAX_PATTERN_LENGTH) {
    throw new InvalidInput(
      `a pattern of ${source.length} characters is longer than the limit of ${MAX_PATTERN_LENGTH}`,
    );
  }
  const ignoresCase = source.startsWith(IGNORE_CASE);
  try {
    return compileMatcher(
      new RegExpParser().parsePattern(source.slice(ignoresCase ? IGNORE_CASE.length : 0)),
      ignoresCase,
      maxSteps,
    );
  } catch (error) {
    const cause = error instanceof RangeError ? 'it is nested too deeply' : errorText(error).replace(/^.*\/: /s, '');
    throw new InvalidInput(`'${source}' is not a usable regular expression: ${cause}`);
  }
}
