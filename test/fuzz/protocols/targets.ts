import { amqp10Target } from './amqp10.ts';
import type { FuzzTarget } from './fuzz.ts';
import { mqttTarget } from './mqtt.ts';
import { stompTarget } from './stomp.ts';

export const FUZZ_TARGETS: Record<string, FuzzTarget> = {
  amqp10: amqp10Target,
  mqtt: mqttTarget,
  stomp: stompTarget,
};
