import { EXIT_CODE } from './outcome.ts';
import { warn } from './words.ts';

/** A hang-up is left out, so that a job outlives a lost terminal. */
const SIGNALS = ['SIGINT', 'SIGTERM'] as const;
/** One Ctrl-C arrives twice when npm forwards it too. */
const REPEAT_MS = 1000;

/** Turns Ctrl-C into a request to stop in good order. A second one ends the command, with the lines of `unknown`. */
export function watchForInterruption(unknown: () => string[]): AbortSignal {
  const controller = new AbortController();
  let firstMs: number | undefined;
  const interrupt = (): void => {
    firstMs ??= performance.now();
    controller.abort();
    if (performance.now() - firstMs < REPEAT_MS) return;
    warn(...unknown());
    process.exit(EXIT_CODE.unknown);
  };
  for (const signal of SIGNALS) process.on(signal, interrupt);
  return controller.signal;
}
