import type { FuzzTarget } from './fuzz.ts';
import { mqtt } from './mqtt.ts';

export const FUZZ_TARGETS: Record<string, FuzzTarget> = { mqtt };
