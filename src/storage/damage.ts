import { StartupError } from '../runtime/startup-error.ts';

export const REPAIR_ADVICE =
  'With the broker stopped, run `leveret store repair` on its data folder, or restore a backup.';

/** Stored data is not as it was written. The message names the cause and the repair. */
export class StoreDamaged extends StartupError {
  constructor(readonly finding: string) {
    super('LEVERET_DATA_DAMAGED', `The store is damaged: ${finding}. ${REPAIR_ADVICE}`);
  }
}

/** Beyond this many, damaged records are logged at each read. */
const MAX_REMEMBERED_RECORDS = 10_000;

/** The store's problems, as the health check reports them. */
export class StoreHealth {
  /** The cause of each failed read that is being retried. */
  readonly failingReads = new Map<object, string>();
  private damage: StoreDamaged | undefined;
  private readonly damagedRecords = new Set<string>();

  get problem(): string | undefined {
    const [cause] = this.failingReads.values();
    return this.damage?.message ?? (cause && `The store cannot be read: ${cause}`);
  }

  /** Returns false for a record that is known to be damaged. Monitoring may read the same one again and again. */
  noteDamagedRecord(key: string): boolean {
    if (this.damagedRecords.has(key)) return false;
    if (this.damagedRecords.size < MAX_REMEMBERED_RECORDS) this.damagedRecords.add(key);
    return true;
  }

  /** Only the first finding is kept, until the broker stops. */
  noteDamage(finding: string): void {
    this.damage ??= new StoreDamaged(finding);
  }
}
