// Runs the rabbitmqadmin of RabbitMQ's management plugin against Leveret, and then Leveret's own, which must print the same.

import { join } from 'node:path';
import { CLI } from '../built-command.ts';
import { PYTHON, run } from '../program.ts';
import { RABBITMQADMIN } from '../rabbitmq.ts';
import { failed, type Outcome, passed } from '../report.ts';
import type { Pair } from './brokers.ts';

const SESSION: [line: string, prints: RegExp, exitCode?: number][] = [
  ['declare vhost name=admin', /vhost declared/],
  ['declare user name=amy password=secret tags=management', /user declared/],
  ['declare permission vhost=admin user=amy configure=.* write=.* read=.*', /permission declared/],
  ['declare exchange name=orders type=topic', /exchange declared/],
  ['declare queue name=jobs', /queue declared/],
  ['declare queue name=safe queue_type=quorum', /queue declared/],
  ['declare binding source=orders destination=jobs routing_key=new.*', /binding declared/],
  ['declare policy name=short pattern=^jobs definition={"max-length":5}', /policy declared/],
  ['declare operator_policy name=cap pattern=^jobs definition={"max-length":4}', /operator_policy declared/],
  ['declare vhost_limit vhost=admin name=max-queues value=9', /vhost_limit declared/],
  ['declare exchange name=orders type=direct', /inequivalent arg 'type'/, 1],
  ['publish exchange=orders routing_key=new.order payload=héllo properties={"headers":{"n":1}}', /^Message published$/],
  ['publish routing_key=jobs payload=second', /^Message published$/],
  ['publish exchange=orders routing_key=old payload=lost', /NOT routed/],
  ['list queues', /\| jobs +\| 2 +\|\n\| safe +\| 0 /],
  ['list queues name type policy', /jobs +\| classic +\| short/],
  ['-f tsv -q list queues name durable', /^jobs\tTrue/],
  ['-f long list queues name messages', /messages: 2/],
  ['-f kvp -S name -R list queues name', /^name="safe"/],
  ['-f bash list queues', /^jobs safe$/],
  ['-f pretty_json list queues name arguments', /"x-queue-type": "quorum"/],
  ['-f raw_json list queues name', /"name":"jobs"/],
  ['list exchanges', /orders +\| topic/],
  ['list bindings', /orders +\| jobs +\| new\.\*/],
  ['list users', /amy .*management/],
  ['list vhosts', /admin +\| 2/],
  ['list permissions', /admin .*amy/],
  ['list policies', /short .*"max-length": 5/],
  ['list operator_policies', /cap .*"max-length": 4/],
  ['list vhost_limits', /"max-queues": 9/],
  ['list nodes', /@localhost +\| disc +\| \d+/],
  ['list connections', /No items/],
  ['show overview', /\| 4\.2\.5 /],
  ['-u amy -p secret get queue=jobs ackmode=ack_requeue_false', /new\.order +\| orders +\| 1 +\| héllo/],
  ['get queue=jobs count=5', /second/],
  ['purge queue name=jobs', /queue purged/],
  ['get queue=jobs', /No items/],
  ['export FILE', /Exported/],
  ['delete binding source=orders destination_type=queue destination=jobs properties_key=new.%2A', /binding deleted/],
  ['delete queue name=jobs', /queue deleted/],
  ['delete exchange name=orders', /exchange deleted/],
  ['get queue=jobs', /Not found/, 1],
  ['import FILE', /Uploaded/],
  ['publish exchange=orders routing_key=new.order payload=again', /^Message published$/],
  ['-u amy -p wrong list queues', /Access refused/, 1],
  ['delete user name=amy', /user deleted/],
  ['delete vhost name=admin', /vhost deleted/],
];

/** These print figures that change from one run to the next, or words of the tool's own. */
const NOT_ALIKE = /^(list (nodes|users)|import )/;

const TOOLS = { rabbitmqadmin: [...PYTHON, RABBITMQADMIN], 'leveret admin': [process.execPath, CLI, 'admin'] };

export async function* useRabbitmqadmin([, leveret]: Pair, folder: string): AsyncGenerator<Outcome> {
  const { hostname, port } = new URL(leveret.httpUrl);
  // A different HOME keeps them from reading the user's ~/.rabbitmqadmin.conf.
  const env = { HOME: folder, PYTHONUTF8: '1' };
  const firstOutputs: string[] = [];
  for (const [tool, program] of Object.entries(TOOLS)) {
    for (const [index, [line, prints, exitCode = 0]] of SESSION.entries()) {
      const args = line.split(' ').map((word) => (word === 'FILE' ? join(folder, 'rabbitmqadmin.json') : word));
      const { code, stdout, transcript } = await run([...program, '-H', hostname, '-P', port, '-V', 'admin', ...args], {
        env,
      });
      firstOutputs[index] ??= stdout;
      const isAlike = NOT_ALIKE.test(line) || stdout === firstOutputs[index];
      yield code === exitCode && prints.test(transcript) && isAlike
        ? passed(`${tool} ${line}`)
        : failed(`${tool} ${line}`, `expected ${isAlike ? prints : `\n${firstOutputs[index]}`}:\n${transcript}`);
    }
  }
}
