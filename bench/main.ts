// npm run bench -- [NAME] [ARGUMENTS]. docs/performance.md says what each one measures.
import { runNamed } from '../compat/run-named.ts';

const NAMES = ['speed', 'backlog', 'scale', 'churn', 'streams', 'cluster'];

const programOf = (name: string) => ({ url: new URL(`${name}/main.ts`, import.meta.url), needsBuild: true });

await runNamed(Object.fromEntries(NAMES.map((name) => [name, programOf(name)])));
