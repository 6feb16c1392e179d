import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

const setupFiles = ['test/support/seed.ts', 'test/support/restore.ts'];

export default defineConfig({
  test: {
    projects: [
      {
        test: {
          name: 'broker',
          include: ['test/**/*.test.ts'],
          globalSetup: ['test/support/prepare.ts'],
          setupFiles,
          testTimeout: 60_000,
          expect: { poll: { timeout: 30_000, interval: 10 } },
          // One more than the cores, since a test often waits for a socket or the disk.
          maxWorkers: availableParallelism() + 1,
          isolate: false,
        },
      },
      {
        test: {
          name: 'console',
          include: ['test/console/*.browser.ts'],
          globalSetup: ['test/console/support/prepare.ts'],
          // One browser serves all the files.
          maxWorkers: 1,
          isolate: false,
          testTimeout: 90_000,
          hookTimeout: 90_000,
          expect: { poll: { timeout: 40_000 } },
          sequence: { groupOrder: 1 },
        },
      },
      {
        test: {
          name: 'cluster',
          include: ['test/cluster/*.pg.ts'],
          globalSetup: ['test/support/prepare.ts', 'test/cluster/support/prepare.ts'],
          setupFiles,
          testTimeout: 60_000,
          hookTimeout: 60_000,
          expect: { poll: { timeout: 20_000 } },
          sequence: { groupOrder: 2 },
        },
      },
    ],
  },
});
