import fc from 'fast-check';

// The same cases on every run. LEVERET_SEED tries others.
fc.configureGlobal({ seed: Number(process.env.LEVERET_SEED ?? 1), numRuns: 200 });
