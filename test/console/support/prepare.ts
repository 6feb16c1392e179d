import { existsSync } from 'node:fs';
import { buildConsole } from '../../../build/console.ts';

export const CHROMIUM = process.env.CHROMIUM ?? '/usr/bin/chromium';
export const FIREFOX = process.env.FIREFOX ?? '/usr/bin/firefox-esr';

function checkInstalled(path: string, debianPackage: string, variable: string): void {
  if (existsSync(path)) return;
  throw new Error(`There is no browser at ${path}. Run 'apt-get install ${debianPackage}', or set ${variable}.`);
}

export async function setup(): Promise<void> {
  checkInstalled(CHROMIUM, 'chromium', 'CHROMIUM');
  checkInstalled(FIREFOX, 'firefox-esr', 'FIREFOX');
  await buildConsole();
}
