// npm run bench -- protocols [--seconds N] [PROTOCOL]…
// Runs each protocol's workloads on Leveret and then on RabbitMQ. Only one broker runs at a time.
import { parseArgs } from 'node:util';
import { startRabbitMQ } from '../../compat/rabbitmq.ts';
import { Leveret } from '../leveret.ts';
import { LOADS, type ProtocolLoad, type Subject } from './loads.ts';

const { values, positionals } = parseArgs({
  options: { seconds: { type: 'string', default: '10' } },
  allowPositionals: true,
});
const seconds = Number(values.seconds);
if (!(seconds > 0) || positionals.some((name) => !Object.hasOwn(LOADS, name))) {
  console.error(`The protocols are ${Object.keys(LOADS).join(', ')}. --seconds takes a positive number`);
  process.exit(2);
}

async function measure({ workloads }: ProtocolLoad, broker: Omit<Subject, 'host'> & { stop(): Promise<void> }) {
  const figures: number[] = [];
  try {
    const subject = { host: '127.0.0.1', ports: broker.ports, pid: broker.pid };
    for (const workload of workloads) figures.push(await workload.run(subject, seconds));
  } finally {
    await broker.stop();
  }
  return figures;
}

const shown = (figure: number): string => Math.round(figure).toLocaleString('en-US');

console.log('| Protocol | Workload | Unit | Leveret | RabbitMQ | Ratio |\n|---|---|---|--:|--:|--:|');
for (const name of positionals.length > 0 ? positionals : Object.keys(LOADS)) {
  const load = await LOADS[name]();
  // Memory is measured on brokers of its own: traffic makes a heap grow, and thousands of leaving clients slow a broker.
  for (const unit of new Set(load.workloads.map((workload) => workload.unit)))
    await compare(name, { ...load, workloads: load.workloads.filter((workload) => workload.unit === unit) });
}

async function compare(name: string, load: ProtocolLoad): Promise<void> {
  const ours = await measure(load, await Leveret.start([], { flags: load.flags }));
  const theirs = await measure(load, await startRabbitMQ({ plugins: load.plugins }));
  for (const [index, workload] of load.workloads.entries()) {
    const figures = [shown(ours[index]), shown(theirs[index]), (ours[index] / theirs[index]).toFixed(1)];
    console.log(`| ${[name, workload.name, workload.unit, ...figures].join(' | ')} |`);
  }
}
