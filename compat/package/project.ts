// Runs Node and npm in a user's project, outside the checkout.
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { failed, messageOf, type Outcome, passed } from '../report.ts';

export const CHECKOUT = new URL('../..', import.meta.url);
export const inCheckout = (path: string) => fileURLToPath(new URL(path, CHECKOUT));

export function execute(cwd: string, file: string, ...args: string[]): string {
  return execFileSync(file, args, { cwd, encoding: 'utf8', stdio: 'pipe', timeout: 300_000 });
}

export const node = (cwd: string, ...args: string[]) => execute(cwd, process.execPath, ...args);
export const npm = (cwd: string, ...args: string[]) => node(cwd, process.env.npm_execpath as string, ...args);

export function emptyProject(folder: string): string {
  mkdirSync(folder);
  writeFileSync(join(folder, 'package.json'), '{ "private": true }');
  return folder;
}

/** Copies what a clone of a folder would hold if all changes were committed: nothing installed, and nothing built. */
export function copyAsCloned(from: string, to: string): string {
  const listing = execute(inCheckout(from), 'git', 'ls-files', '-z', '-co', '--exclude-standard', '-x', 'node_modules');
  for (const file of listing.split('\0').filter(Boolean)) {
    const source = join(inCheckout(from), file);
    if (existsSync(source)) cpSync(source, join(to, file));
  }
  return to;
}

/** The first of the README's code blocks that holds this text. */
export function readmeBlock(text: string): string {
  const blocks = [...readFileSync(inCheckout('README.md'), 'utf8').matchAll(/^```\w+\n(.*?)^```/gms)];
  const block = blocks.find(([, code]) => code.includes(text));
  if (!block) throw new Error(`the README has no code block with '${text}'`);
  return block[1];
}

export function attempt(name: string, use: () => unknown): Promise<Outcome> {
  return (async () => use())().then(
    () => passed(name),
    (error) => failed(name, `${messageOf(error)}\n${error.stdout ?? ''}`),
  );
}
