import { statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import * as freeSpace from '../../src/runtime/free-space.ts';
import { DiskReserve, RESERVE_FILE } from '../../src/storage/engines/leveldb/disk-reserve.ts';
import { scratchFolder } from '../support/stage.ts';

const MIB = 2 ** 20;

test('a reserve that a full disk has taken comes back once there is room, though the store does not grow', async () => {
  const folder = scratchFolder();
  const reserve = new DiskReserve(folder);
  onTestFinished(() => reserve.stopFilling());
  const freeBytes = vi.spyOn(freeSpace, 'freeBytesIn').mockResolvedValue(1024 * MIB);
  const reserveBytes = () => statSync(join(folder, RESERVE_FILE), { throwIfNoEntry: false })?.size;
  reserve.noteStored(MIB);
  await expect.poll(reserveBytes, { timeout: 10_000 }).toBe(3 * MIB);

  freeBytes.mockResolvedValue(0);
  await reserve.releaseIfDiskIsFull();
  freeBytes.mockClear();
  reserve.noteStored(0);
  await expect.poll(() => freeBytes, { timeout: 10_000 }).toHaveBeenCalled();
  expect(reserveBytes()).toBeUndefined();
  freeBytes.mockResolvedValue(1024 * MIB);

  await expect.poll(reserveBytes, { timeout: 10_000 }).toBe(3 * MIB);
});
