// JavaScript's engine backtracks, so `(a+)+$` can take years, and RE2 has no look-ahead. This matcher follows all paths
// at once, as a set of positions in the text, so its time is at most the pattern's size times the text's length.
import type { AST } from '@eslint-community/regexpp';

const MAX_DEPTH = 64;

/** Bit n stands for the position before the text's character n. */
type Positions = bigint;
type Step = (from: Positions, subject: Subject) => Positions;
type Direction = 'forward' | 'backward';

/** One text being matched. */
class Subject {
  readonly everywhere: Positions;
  readonly end: Positions;
  /** Cached positions for this text, by step or character class. */
  readonly notes = new Map<object, Positions>();

  constructor(private readonly text: string) {
    this.end = 1n << BigInt(text.length);
    this.everywhere = 2n * this.end - 1n;
  }

  once(key: object, work: () => Positions): Positions {
    const positions = this.notes.get(key) ?? work();
    this.notes.set(key, positions);
    return positions;
  }

  /** The positions before the characters that match a class. */
  before(characters: RegExp): Positions {
    return this.once(characters, () => {
      let bits = '';
      for (let at = this.text.length - 1; at >= 0; at--) bits += characters.test(this.text.charAt(at)) ? '1' : '0';
      return BigInt(`0b0${bits}`);
    });
  }
}

const WORD = /\w/;
const atStart: Step = (from) => from & 1n;
const atEnd: Step = (from, { end }) => from & end;

/** PCRE's anchors, which JavaScript's grammar parses as plain letters. */
const PCRE_ANCHORS = new Map([
  ['\\A', atStart],
  ['\\z', atEnd],
  ['\\Z', atEnd],
]);
/** Splits an element into tokens, to find other syntax that PCRE and JavaScript read differently. */
const TOKENS = /\\.|\[:\w+:|./gs;
const FOREIGN_TOKEN = /^(\\[^dDsSwWbfnrtxc0\W_]|\[:)/;
/** In PCRE, these sequences begin `[]a]` and `\x{41}`. */
const FOREIGN_SEQUENCE = /^\[\^?\]|\\x\{|^\\x$/;

export function compileMatcher(
  pattern: AST.Pattern,
  ignoresCase: boolean,
  maxSteps: number,
): (text: string) => boolean {
  const step = new Compiler(ignoresCase, maxSteps).choice(pattern.alternatives, 'forward');
  return (text) => {
    const subject = new Subject(text);
    return step(subject.everywhere, subject) !== 0n;
  };
}

class Compiler {
  private steps = 0;
  private depth = 0;
  private readonly classes = new Map<string, RegExp>();

  constructor(
    private readonly ignoresCase: boolean,
    private readonly maxSteps: number,
  ) {}

  choice(alternatives: AST.Alternative[], direction: Direction): Step {
    if (++this.depth > MAX_DEPTH) throw new Error(`it has groups more than ${MAX_DEPTH} deep`);
    const ways = alternatives.map(({ elements }) => {
      this.spend();
      const steps = elements.map((element) => this.element(element, direction));
      return sequence(direction === 'forward' ? steps : steps.reverse());
    });
    this.depth--;
    return (from, subject) => ways.reduce((reached, way) => reached | way(from, subject), 0n);
  }

  private spend(): void {
    if (++this.steps > this.maxSteps)
      throw new Error(`with its repeats written out it has more than ${this.maxSteps} parts`);
  }

  private element(element: AST.Element, direction: Direction): Step {
    this.spend();
    switch (element.type) {
      case 'Group':
        if (element.modifiers) throw new Error('of the flags, only a leading (?i) is supported');
        return this.choice(element.alternatives, direction);
      case 'CapturingGroup':
        return this.choice(element.alternatives, direction);
      case 'Quantifier':
        return this.repeat(element, direction);
      case 'Assertion':
        return this.assertion(element);
      case 'Backreference':
        throw new Error('back-references are not supported');
      default:
        return PCRE_ANCHORS.get(element.raw) ?? this.character(element.raw, direction);
    }
  }

  private character(source: string, direction: Direction): Step {
    const foreign =
      FOREIGN_SEQUENCE.exec(source)?.[0] ?? source.match(TOKENS)?.find((token) => FOREIGN_TOKEN.test(token));
    if (foreign) throw new Error(`${foreign} is not supported`);
    const characters = this.classes.get(source) ?? new RegExp(source, this.ignoresCase ? 'i' : '');
    this.classes.set(source, characters);
    return direction === 'forward'
      ? (from, subject) => (from & subject.before(characters)) << 1n
      : (from, subject) => (from >> 1n) & subject.before(characters);
  }

  private repeat({ min, max, element }: AST.Quantifier, direction: Direction): Step {
    const copy = (): Step => this.element(element, direction);
    const steps: Step[] = [];
    while (steps.length < min) steps.push(copy());
    if (max === Infinity) steps.push(anyNumberOf(copy()));
    else while (steps.length < max) steps.push(optional(copy()));
    return sequence(steps);
  }

  private assertion(assertion: AST.Assertion): Step {
    if (assertion.kind === 'start') return atStart;
    if (assertion.kind === 'end') return atEnd;
    const where = (holds: (subject: Subject) => Positions, negate: boolean): Step => {
      return (from, subject) => {
        const positions = subject.once(holds, () => holds(subject));
        return from & (negate ? ~positions : positions);
      };
    };
    if (assertion.kind === 'word') {
      return where((subject) => subject.before(WORD) ^ (subject.before(WORD) << 1n), assertion.negate);
    }
    // Run backwards from every position, a look-ahead ends at exactly the positions where it holds.
    const { alternatives, kind, negate } = assertion as AST.LookaroundAssertion;
    const inner = this.choice(alternatives, kind === 'lookahead' ? 'backward' : 'forward');
    return where((subject) => inner(subject.everywhere, subject), negate);
  }
}

function sequence(steps: Step[]): Step {
  return (from, subject) => {
    let reached = from;
    for (const step of steps) {
      if (reached === 0n) break;
      reached = step(reached, subject);
    }
    return reached;
  };
}

function optional(step: Step): Step {
  return (from, subject) => from | step(from, subject);
}

/** The steps after a loop never change, so a position that has passed through the loop need not pass again. */
function anyNumberOf(step: Step): Step {
  return (from, subject) => {
    const seenBefore = subject.notes.get(step) ?? 0n;
    let seen = seenBefore;
    for (let fresh = from & ~seen; fresh !== 0n; fresh = step(fresh, subject) & ~seen) seen |= fresh;
    subject.notes.set(step, seen);
    return seen & ~seenBefore;
  };
}
