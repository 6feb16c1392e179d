import { fileURLToPath } from 'node:url';

/** The `leveret` command in the build. A program that runs it is listed with `needsBuild`. */
export const CLI = fileURLToPath(new URL('../dist/cli/main.js', import.meta.url));
