// The clients under test. Each is a program that takes a scenario and a name that is unique to the run, finds the
// broker in AMQP_URL and its heartbeat in AMQP_HEARTBEAT, and exits non-zero when an assertion fails. The scenario
// `version` prints the library's version.
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { type Command, PYTHON, prerequisite } from '../program.ts';

export interface Client {
  name: string;
  scenarios: string[];
  command(scratchDir: string): Command | Promise<Command>;
  /** A scenario that keeps running beside the others, and the output that shows it is ready. */
  companion?: { scenario: string; ready: RegExp };
}

const COMMON_SCENARIOS = ['work_queue', 'publish_subscribe', 'topics', 'rpc', 'confirms', 'dead_letter_retry'];
const JARS = ['amqp-client', 'slf4j-api', 'slf4j-nop'].map((name) => `/usr/share/java/${name}.jar`);

const source = (file: string) => fileURLToPath(new URL(file, import.meta.url));

async function compileJava(scratchDir: string): Promise<Command> {
  const classes = join(scratchDir, 'classes');
  const classPath = [classes, ...JARS].join(delimiter);
  await prerequisite('A JDK or the Java client', ['javac', '-cp', classPath, '-d', classes, source('WithJava.java')]);
  return ['java', '-cp', classPath, 'WithJava'];
}

export const clients: Client[] = [
  { name: 'pika', scenarios: COMMON_SCENARIOS, command: () => [...PYTHON, source('with_pika.py')] },
  { name: 'aio-pika', scenarios: COMMON_SCENARIOS, command: () => [...PYTHON, source('with_aio_pika.py')] },
  { name: 'Bunny', scenarios: COMMON_SCENARIOS, command: () => ['ruby', source('with_bunny.rb')] },
  { name: 'php-amqplib', scenarios: COMMON_SCENARIOS, command: () => ['php', source('with_php_amqplib.php')] },
  { name: 'Java client', scenarios: COMMON_SCENARIOS, command: compileJava },
  {
    name: 'Celery',
    scenarios: ['rpc_results', 'failure', 'countdown', 'retry', 'remote_control'],
    command: () => [...PYTHON, source('with_celery.py')],
    companion: { scenario: 'worker', ready: / ready\./ },
  },
];
