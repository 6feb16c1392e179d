import { test } from 'vitest';

test("the README's example passes its own assertion", { timeout: 30_000 }, () => import('./readme.mjs'));
