import { existsSync } from 'node:fs';
import { buildConsole } from '../../../build/console.ts';

export const CHROMIUM = process.env.CHROMIUM ?? '/usr/bin/chromium';

export async function setup(): Promise<void> {
  if (!existsSync(CHROMIUM)) {
    throw new Error(
      `There is no Chromium at ${CHROMIUM}. Run 'apt-get install chromium', or set CHROMIUM to its path.`,
    );
  }
  await buildConsole();
}
