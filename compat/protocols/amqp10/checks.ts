import { fileURLToPath } from 'node:url';
import { PYTHON, prerequisite, run } from '../../program.ts';
import { check, failed, passed } from '../../report.ts';
import type { ProtocolChecks } from '../checks.ts';
import { connectRhea } from './client.ts';
import { RHEA_PATTERNS } from './with-rhea.ts';

const WITH_PROTON = fileURLToPath(new URL('with_proton.py', import.meta.url));
const IN_FLIGHT = 50;

export const amqp10Checks: ProtocolChecks = {
  flags: [],

  async *clients({ ports }) {
    await prerequisite('Qpid Proton', [...PYTHON, '-c', 'import proton']);
    for (const [pattern, work] of Object.entries(RHEA_PATTERNS)) {
      yield await check(`rhea: ${pattern}`, async () => {
        const client = await connectRhea(ports.amqp);
        await work(client).finally(client.close);
      });
      const command = [...PYTHON, WITH_PROTON, String(ports.amqp), pattern.replace(' ', '_')] as const;
      // An inherited PYTHONOPTIMIZE would strip the assertions.
      const { ok, transcript } = await run(command, { env: { PYTHONOPTIMIZE: '' } });
      yield ok ? passed(`Qpid Proton: ${pattern}`) : failed(`Qpid Proton: ${pattern}`, transcript);
    }
  },

  async publishUntilKilled({ ports }, label, onAcknowledged) {
    const { send } = await (await connectRhea(ports.amqp)).sender('/exchanges/amq.topic/orders');
    let count = 0;
    const publish = async (): Promise<never> => {
      for (;;) {
        const body = `${label} ${count++}`;
        if ((await send(body)) === 'accepted') onAcknowledged(body);
      }
    };
    await Promise.all(Array.from({ length: IN_FLIGHT }, publish));
  },
};
