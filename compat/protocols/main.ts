// npm run compat -- protocols [--kills N] [PROTOCOL]…
// The part of `clients` and `kill` that is about protocols other than AMQP 0-9-1.
import { parseArgs } from 'node:util';
import { type Outcome, report } from '../report.ts';
import { PROTOCOL_CHECKS } from './checks.ts';
import { exerciseClients, survivesKills } from './run.ts';

async function* checkAll(): AsyncGenerator<Outcome> {
  const options = { kills: { type: 'string', default: '3' } } as const;
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  const known = Object.keys(PROTOCOL_CHECKS);
  if (positionals.some((name) => !known.includes(name))) throw new Error(`The protocols are ${known.join(', ')}`);
  if (!/^[1-9]\d*$/.test(values.kills)) throw new Error('--kills takes a whole number from 1 up');
  const names = positionals.length > 0 ? positionals : known;
  yield* exerciseClients(names);
  yield* survivesKills(Number(values.kills), names);
}

await report(checkAll());
