import type { LinkKind } from './kind.ts';
import { shovels } from './shovel/shovels.ts';

export const KINDS: readonly LinkKind[] = [shovels];
