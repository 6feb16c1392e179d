const PROGRESS_EVERY_MS = 1000;

/** Returns a function that prints a line to standard error, and then drops the lines of the next second. */
export function progressPrinter(): (line: string) => void {
  let nextMs = 0;
  return (line) => {
    if (performance.now() < nextMs) return;
    nextMs = performance.now() + PROGRESS_EVERY_MS;
    console.error(line);
  };
}

/** As `progressPrinter`, but silent for the first second, so that a quick command prints only its result. */
export function delayedProgressPrinter(): (line: string) => void {
  const [print, startMs] = [progressPrinter(), performance.now() + PROGRESS_EVERY_MS];
  return (line) => {
    if (performance.now() >= startMs) print(line);
  };
}

export const amountOf = (records: number, bytes: number): string =>
  `${records} records, ${Math.round(bytes / 2 ** 20)} MiB`;
