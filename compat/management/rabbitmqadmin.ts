// Runs the rabbitmqadmin of RabbitMQ's management plugin against Leveret.
import { join } from 'node:path';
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

export async function* useRabbitmqadmin([, leveret]: Pair, folder: string): AsyncGenerator<Outcome> {
  const { hostname, port } = new URL(leveret.httpUrl);
  for (const [line, prints, exitCode = 0] of SESSION) {
    const args = line.split(' ').map((word) => (word === 'FILE' ? join(folder, 'rabbitmqadmin.json') : word));
    // A different HOME keeps it from reading the user's ~/.rabbitmqadmin.conf.
    const env = { HOME: folder, PYTHONUTF8: '1' };
    const { code, transcript } = await run(
      [...PYTHON, RABBITMQADMIN, '-H', hostname, '-P', port, '-V', 'admin', ...args],
      { env },
    );
    const name = `rabbitmqadmin ${line}`;
    yield code === exitCode && prints.test(transcript)
      ? passed(name)
      : failed(name, `expected ${prints}:\n${transcript}`);
  }
}
