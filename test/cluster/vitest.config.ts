import { defineConfig } from 'vitest/config';

// These files do not end in .test.ts, so that `npm test` needs no PostgreSQL.
export default defineConfig({
  test: {
    include: ['test/cluster/*.pg.ts'],
    globalSetup: ['test/cluster/support/prepare.ts'],
    setupFiles: ['test/support/seed.ts'],
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 20_000 } },
  },
});
