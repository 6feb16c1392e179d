import { readFileSync } from 'node:fs';

export interface Throughput {
  readonly messages: number;
  readonly seconds: number;
  readonly perSecond: number;
  /** CPU time for each message, over all threads. */
  readonly generatorMicros: number;
  readonly brokerMicros?: number | undefined;
}

/** Linux reports CPU time to programs in hundredths of a second, whatever its own tick. */
const MICROS_PER_TICK = 10_000;

/** Starts measuring time and CPU. Call the result with the number of messages to stop. */
export function startMeter(brokerPid: number | undefined): (messages: number) => Throughput {
  const brokerBefore = brokerPid === undefined ? 0 : cpuMicrosOf(brokerPid);
  const ownBefore = process.cpuUsage();
  const startMs = performance.now();
  return (messages) => {
    const seconds = (performance.now() - startMs) / 1000;
    const { user, system } = process.cpuUsage(ownBefore);
    return {
      messages,
      seconds,
      perSecond: messages / seconds,
      generatorMicros: (user + system) / messages,
      brokerMicros: brokerPid === undefined ? undefined : (cpuMicrosOf(brokerPid) - brokerBefore) / messages,
    };
  };
}

export function cpuMicrosOf(pid: number): number {
  const stat = readFileSync(`/proc/${pid}/stat`, 'latin1');
  // Fields are counted from the end of the program's name, which may hold spaces.
  const [user, system] = stat
    .slice(stat.lastIndexOf(')') + 2)
    .split(' ')
    .slice(11, 13);
  return (Number(user) + Number(system)) * MICROS_PER_TICK;
}
