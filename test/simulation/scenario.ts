import type { Version } from '../../src/core/version/versions.ts';
import type { Random } from './random.ts';
import type { Run } from './run.ts';

/** How often each kind of step was taken. A kind that is declared and never taken shows as 0. */
export class Counts {
  readonly byKind: Record<string, number> = {};

  declare<Kind extends string>(...kinds: Kind[]): Record<Kind, number> {
    for (const kind of kinds) this.byKind[kind] ??= 0;
    return this.byKind as Record<Kind, number>;
  }
}

/** What one seed fixes. */
export interface World {
  readonly random: Random;
  readonly version: Version;
  readonly counts: Counts;
  /** Whether backlogs may be longer than a segment, which takes far more time. */
  readonly isDeep: boolean;
}

/** Empties a broker that was started on a copy of the store, and throws unless it held what it should. */
export type StoreCheck = (run: Run) => Promise<void>;

/** Clients at work, and a model of what they were promised. It lasts through all the runs on one store. */
export interface Scenario {
  /** Declares what is missing, and connects the clients. */
  begin(run: Run): Promise<void>;
  step(): void;
  /** Ends some of the runs, on a disk that has room. */
  finish?(): Promise<void>;
  /** Does what the server does before it closes the broker. */
  beforeStop?(): Promise<void>;
  stepDuringStop(): void;
  /** All that the clients did is now stored. */
  noteCleanStop?(): void;
  /** For a backup. The check goes by what has been promised until now, whatever happens later. */
  snapshot(): StoreCheck;
  /** After a crash or a stop. From then on the model expects exactly what was found. */
  readonly recover: StoreCheck;
  /** After `recover`, with a bit flipped. `errors` is what the broker logs. */
  checkDamaged?(run: Run, errors: string[]): Promise<void>;
}

/** Copies a model with all its state. */
export function copyOf<Model extends object>(model: Model): Model {
  return Object.setPrototypeOf(structuredClone(model), Object.getPrototypeOf(model));
}
