import { afterEach, vi } from 'vitest';

// Test files share a process. A hook in a module that they import would run for the first of them only.
afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});
