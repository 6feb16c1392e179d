// `npm run generate`: writes the folders called `generated` in src/ from amqp.json.
import { writeFileSync } from 'node:fs';
import { generatedFiles } from './templates.ts';

for (const [url, source] of generatedFiles()) writeFileSync(url, source);
