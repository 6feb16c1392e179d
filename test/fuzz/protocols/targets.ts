import type { FuzzTarget } from './fuzz.ts';
import { stompTarget } from './stomp.ts';

export const FUZZ_TARGETS: Record<string, FuzzTarget> = {
  stomp: stompTarget,
};
