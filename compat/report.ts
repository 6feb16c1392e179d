// The output and exit code that all runners share.

export type Outcome =
  { status: 'passed'; name: string } | { status: 'failed' | 'excluded'; name: string; reason: string };

export const passed = (name: string): Outcome => ({ status: 'passed', name });
export const failed = (name: string, reason: string): Outcome => ({ status: 'failed', name, reason });
export const excluded = (name: string, reason: string): Outcome => ({ status: 'excluded', name, reason });

export const messageOf = (thrown: unknown) => (thrown instanceof Error ? thrown.message : String(thrown));

/** Passes unless `work` throws. */
export async function check(name: string, work: () => unknown): Promise<Outcome> {
  try {
    await work();
    return passed(name);
  } catch (thrown) {
    return failed(name, messageOf(thrown));
  }
}

/** Prints outcomes as they come, then the totals. A runner that throws, or passes nothing, has failed. */
export async function report(outcomes: AsyncIterable<Outcome>): Promise<void> {
  const counts = { passed: 0, failed: 0, excluded: 0 };
  const add = (outcome: Outcome) => {
    counts[outcome.status]++;
    console.log(describe(outcome));
  };
  try {
    for await (const outcome of outcomes) add(outcome);
  } catch (thrown) {
    add(failed('the run stopped early', messageOf(thrown)));
  }
  console.log(counts.excluded > 0 ? `\n${counts.excluded} excluded` : '');
  console.log(`${counts.passed} passed, ${counts.failed} failed`);
  if (counts.failed > 0 || counts.passed === 0) process.exitCode = 1;
}

function describe(outcome: Outcome): string {
  switch (outcome.status) {
    case 'passed':
      return `pass      ${outcome.name}`;
    case 'excluded':
      return `excluded  ${outcome.name}: ${outcome.reason}`;
    case 'failed':
      return `FAIL      ${outcome.name}\n${outcome.reason.trimEnd().replace(/^/gm, '            ')}`;
  }
}
