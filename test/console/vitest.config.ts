import { defineConfig } from 'vitest/config';

// These files do not end in .test.ts, so that `npm test` needs no browser.
export default defineConfig({
  test: {
    include: ['test/console/*.browser.ts'],
    globalSetup: ['test/console/support/prepare.ts'],
    // One browser serves all the files.
    maxWorkers: 1,
    isolate: false,
    testTimeout: 90_000,
    hookTimeout: 90_000,
    expect: { poll: { timeout: 40_000 } },
  },
});
