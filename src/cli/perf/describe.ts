import type { Result } from './run.ts';

export const whole = (value: number): string => Math.round(value).toLocaleString('en-US');

/** Rounds to three significant digits. */
export const rounded = (value: number): string => value.toLocaleString('en-US', { maximumSignificantDigits: 3 });

export function describeResult({ perSecond, window, latency, generatorMicros, brokerMicros }: Result): string {
  const broker = brokerMicros === undefined ? '' : `broker ${rounded(brokerMicros)} µs, `;
  return [
    `${whole(perSecond).padStart(9)} msg/s`,
    `window ${whole(window)}`,
    `CPU a message: ${broker}generator ${rounded(generatorMicros)} µs`,
    ...(latency ? [`p50 ${rounded(latency.p50Ms)} ms, p99 ${rounded(latency.p99Ms)} ms`] : []),
  ].join('; ');
}
