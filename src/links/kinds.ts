import { federation } from './federation/federation.ts';
import type { LinkKind } from './kind.ts';
import { shovels } from './shovel/shovels.ts';

export const KINDS: readonly LinkKind[] = [shovels, federation];
