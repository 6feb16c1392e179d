// npm run bench -- [NAME] [ARGUMENTS]. docs/performance.md says what each one measures.
import { runNamed } from '../compat/run-named.ts';
import { PARTS } from './speed/plan.ts';

const NAMES = [
  'speed',
  'backlog',
  'backup',
  'scale',
  'churn',
  'streams',
  'cluster',
  'embedded',
  'losses',
  'toolbox',
  'protocols',
  'overload',
  'soak',
  'shovel',
];

const programOf = (name: string) => ({ url: new URL(`${name}/main.ts`, import.meta.url), needsBuild: true });

// A part of the speed benchmark may be named alone, as in `npm run bench -- acked`.
const [first] = process.argv.slice(2);
if (!NAMES.includes(first) && PARTS.some((part) => part === first)) process.argv.splice(2, 0, 'speed');

await runNamed(Object.fromEntries(NAMES.map((name) => [name, programOf(name)])));
