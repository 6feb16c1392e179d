import { runLeveret } from '../../support/process.ts';

/** Runs `leveret messages` against a broker's HTTP port. A line is split at its spaces. */
export function commandFor(httpUrl: string | undefined, cwd?: string, login = 'guest:guest') {
  const env = { LEVERET_HTTP_URL: String(httpUrl).replace('//', `//${login}@`) };
  const start = (line: string) => runLeveret(['messages', ...line.split(' ')], cwd, env);
  return Object.assign((line: string) => start(`${line} --quiet`).ended, { start });
}

export const jsonLines = (items: object[]) => items.map((item) => `${JSON.stringify(item)}\n`).join('');

/** An export of dead letters from the queue `orders`. Every tenth has failed with a timeout. */
export const deadLetters = (count: number) =>
  jsonLines(
    Array.from({ length: count }, (_, order) => {
      const death = { queue: 'orders', reason: 'rejected', count: 1, exchange: '', 'routing-keys': ['orders'] };
      const headers = { error: order % 10 === 0 ? 'timeout' : 'declined', 'x-death': [{ table: death }] };
      const properties = { delivery_mode: 2, headers };
      return { queue: 'dead', dead_letter: true, properties, payload: JSON.stringify({ order }) };
    }),
  );
