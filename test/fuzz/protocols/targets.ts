import type { FuzzTarget } from './fuzz.ts';

export const FUZZ_TARGETS: Record<string, FuzzTarget> = {};
