import type { Scenario } from '../scenarios/harness/scenario.ts';

/** The scenarios of protocols other than AMQP 0-9-1, by the name of their file in scenarios/recordings/. */
export const protocolTopics: Record<string, Scenario[]> = {};
