import assert from 'node:assert/strict';
import { Readable } from 'node:stream';
import type { Engine, Snapshot } from '../../src/storage/engine.ts';
import { restoreBackup } from '../../src/storage/maintenance/backup/restore.ts';
import { BackupWriter } from '../../src/storage/maintenance/backup/writer.ts';
import type { Run } from './run.ts';
import type { StoreCheck } from './scenario.ts';

/** The simulated stores are small. With pages this short, a backup still lasts for many writes. */
const PAGE_RECORDS = 24;

/** A backup that is taken while clients work. A crash, a stop or a failed write may cut it short. */
export class Backup {
  isComplete = false;
  private readonly blocks: Buffer[] = [];

  constructor(
    run: Run,
    /** What its restore must hold. */
    readonly check: StoreCheck,
  ) {
    const taken = run.broker.store.snapshot().then((snapshot) => this.write(snapshot));
    run.inBackground(taken.catch((error) => assert.match(String(error), /the store (must be reopened|is closed)/)));
  }

  /** Resolves with false for a backup that was cut short, which the restore must refuse. */
  async restoreTo(engine: Engine): Promise<boolean> {
    const restored = restoreBackup(Readable.from(this.blocks), engine, () => {});
    await (this.isComplete ? restored : assert.rejects(restored, /cut short|empty/, 'a part of a backup was restored'));
    return this.isComplete;
  }

  private async write(snapshot: Snapshot): Promise<void> {
    const read: Snapshot['read'] = (range, limit) => snapshot.read(range, { ...limit, records: PAGE_RECORDS });
    const writer = new BackupWriter({ read } as Snapshot);
    this.blocks.push(writer.start({ takenAt: new Date(0).toISOString(), node: 'simulation', leveret: '0' }));
    try {
      while (!writer.isComplete) this.blocks.push(await writer.next());
      this.isComplete = true;
    } finally {
      await snapshot.close();
    }
  }
}
