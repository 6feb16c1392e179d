import type { FuzzTarget } from './fuzz.ts';
import { mqttTarget } from './mqtt.ts';
import { stompTarget } from './stomp.ts';

export const FUZZ_TARGETS: Record<string, FuzzTarget> = {
  mqtt: mqttTarget,
  stomp: stompTarget,
};
