// npm run compat [-- URL]
import { report } from '../report.ts';
import { onTarget } from '../target.ts';
import { amqplibSuite } from './suite.ts';

await report(onTarget(process.argv[2], amqplibSuite));
