import type { Scenario } from '../scenarios/harness/scenario.ts';
import { stompAlone } from './stomp/alone.ts';
import { stompWithAmqp } from './stomp/with-amqp.ts';

/** The scenarios of protocols other than AMQP 0-9-1, by the name of their file in scenarios/recordings/. */
export const protocolTopics: Record<string, Scenario[]> = {
  stomp: stompAlone,
  'stomp-with-amqp': stompWithAmqp,
};
