import type { Run } from '../run.ts';
import type { World } from '../scenario.ts';
import type { Model } from './model.ts';
import type { Rights } from './rights.ts';
import type { Server } from './server.ts';

/** What the clients of one run share. */
export interface Context extends World {
  readonly run: Run;
  readonly server: Server;
  readonly model: Model;
  readonly rights: Rights;
}
