import { type Allowance, AVOIDED, NORMALISED } from './allowances.ts';
import { Tally } from './tally.ts';
import { divergenceIndexOf, type Verdict } from './verdict.ts';

/** Describes the program up to where the brokers diverge, with what both saw before and what each saw there. */
export function describeDivergence(heading: string, { reference, subject }: Verdict): string {
  const divergence = divergenceIndexOf(reference, subject);
  const [expected, actual] = [reference.observations[divergence], subject.observations[divergence]];
  const lines = [heading];
  for (const { sent, seen } of reference.observations.slice(0, divergence)) {
    lines.push(`  ${sent}`, ...seen.filter(isInformative).map((line) => `      ${line}`));
  }
  const side = (name: string, own: string[] = [], other: string[] = []) => [
    `    ${name}:${own.length > 0 ? '' : ' nothing'}`,
    ...own.map((line) => `    ${other.includes(line) ? ' ' : '!'} ${line}`),
  ];
  lines.push(`  ${(expected ?? actual)?.sent}`);
  lines.push(...side('reference', expected?.seen, actual?.seen), ...side('subject', actual?.seen, expected?.seen));
  return `${lines.join('\n')}\n`;
}

const isInformative = (line: string): boolean => !/(?<!get)-ok\b| has (ready=0 |consumers=0)/.test(line);

export class Summary {
  private readonly tally = new Tally();
  private readonly seeds: Record<Verdict['kind'], number[]> = { same: [], raced: [], undecided: [], different: [] };
  private readonly startedAtMs = performance.now();
  private readingStreams = 0;
  private fewestSteps = Number.POSITIVE_INFINITY;

  add(seed: number, { kind, reference: { tally } }: Verdict): void {
    this.seeds[kind].push(seed);
    this.tally.merge(tally);
    if (tally.get('deliveries from streams') > 0) this.readingStreams++;
    this.fewestSteps = Math.min(this.fewestSteps, stepsTaken(tally));
  }

  get programs(): number {
    return Object.values(this.seeds).reduce((total, seeds) => total + seeds.length, 0);
  }

  get differences(): number {
    return this.seeds.different.length;
  }

  /** A run that aborts on both brokers in the same way has proved nothing. */
  get passed(): boolean {
    return this.differences === 0 && this.tally.get('broken runs') === 0;
  }

  toString(): string {
    const { tally, seeds } = this;
    const taken = stepsTaken(tally);
    const succeeded = tally.get('steps: succeeded');
    const group = (name: string) =>
      tally
        .group(name)
        .map(([what, count]) => `${what} ${count}`)
        .join(', ') || 'none';
    const listed = (some: number[]) =>
      some.length > 0 ? `${some.length} (seeds ${some.sort((a, b) => a - b).join(' ')})` : 0;
    return [
      ...describeAllowances('Not compared', NORMALISED),
      ...describeAllowances('Not generated', AVOIDED),
      'Work done, as seen on the reference',
      `  steps taken: ${taken}, at least ${this.fewestSteps} in each program`,
      `  steps that succeeded: ${succeeded} (${((100 * succeeded) / taken).toFixed(1)}%)`,
      `  steps left out, with nothing to settle or to avoid a race: ${tally.get('steps: skipped')}`,
      ...['deliveries', 'deliveries from streams', 'redeliveries', 'returns'].map(
        (what) => `  ${what}: ${tally.get(what)}`,
      ),
      `  programs with deliveries from streams: ${this.readingStreams}`,
      `  dead-lettered messages received, by last reason: ${group('dead letters')}`,
      `  confirms: ${group('confirms')}`,
      `  reply codes: ${
        tally
          .group('reply code')
          .map(([code, count]) => `${code} x ${count}`)
          .join(', ') || 'none'
      }`,
      `  runs that broke off: ${tally.get('broken runs')}`,
      '',
      `${this.programs} programs in ${((performance.now() - this.startedAtMs) / 1000).toFixed(1)} s`,
      `  same: ${seeds.same.length}`,
      `  the reference disagreed with itself, and one of its runs was the subject's: ${listed(seeds.raced)}`,
      `  the reference disagreed with itself, and none of its runs was the subject's: ${listed(seeds.undecided)}`,
      `  different: ${listed(seeds.different)}`,
    ].join('\n');
  }
}

const stepsTaken = (tally: Tally): number => tally.get('steps: succeeded') + tally.get('steps: refused');

function describeAllowances(heading: string, allowances: Allowance[]): string[] {
  return [heading, ...allowances.map(({ what, why }) => `  - ${what}.\n    ${why}`), ''];
}
