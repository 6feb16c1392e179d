// npm run compat -- examples: runs everything in examples/ against the packed package, as a user would.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { PYTHON, prerequisite } from '../program.ts';
import { type Outcome, report } from '../report.ts';
import { inScratchDir } from '../target.ts';
import { attempt, copyAsCloned, emptyProject, execute, inCheckout, node, npm } from './project.ts';

async function* examples(scratchDir: string): AsyncGenerator<Outcome> {
  const packed = npm(inCheckout('.'), 'pack', '--pack-destination', scratchDir);
  const tarball = join(scratchDir, packed.trim().split('\n').at(-1) as string);
  const project = copyAsCloned('examples', emptyProject(join(scratchDir, 'examples')));
  npm(project, 'install', tarball, 'amqplib@2');

  for (const file of readdirSync(project).filter((name) => name.endsWith('.mjs'))) {
    yield attempt(`the example ${file} runs`, () => node(project, file));
  }

  yield attempt("the Rascal application's suite passes", () => {
    const folder = join(project, 'rascal');
    npm(folder, 'install', '--save-dev', tarball);
    npm(folder, 'test');
  });

  await prerequisite('pytest, with xdist and pika', [...PYTHON, '-c', 'import pika, pytest, xdist']);
  yield attempt('the pytest suite passes under leveret exec', () => {
    const leveret = join(project, 'node_modules/.bin/leveret');
    execute(join(project, 'pytest'), leveret, 'exec', '--clock', 'manual', '--', ...PYTHON, '-m', 'pytest', '-n', '2');
  });
}

await report(inScratchDir(examples));
