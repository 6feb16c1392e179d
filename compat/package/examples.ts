// npm run compat -- examples: runs everything in examples/ against the packed package, as a user would.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { type Outcome, report } from '../report.ts';
import { inScratchDir } from '../target.ts';
import { attempt, copyAsCloned, emptyProject, inCheckout, node, npm } from './project.ts';

async function* examples(scratchDir: string): AsyncGenerator<Outcome> {
  const packed = npm(inCheckout('.'), 'pack', '--pack-destination', scratchDir);
  const tarball = join(scratchDir, packed.trim().split('\n').at(-1) as string);
  const project = copyAsCloned('examples', emptyProject(join(scratchDir, 'examples')));
  npm(project, 'install', tarball, 'amqplib@2');

  for (const file of readdirSync(project).filter((name) => name.endsWith('.mjs'))) {
    yield attempt(`the example ${file} runs`, () => node(project, file));
  }
}

await report(inScratchDir(examples));
