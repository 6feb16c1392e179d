import { tableFrom } from '../../message/plain.ts';
import { LOG_LEVELS, type Logger, type LogLevel } from '../../runtime/logger.ts';
import type { Broker } from '../broker/broker.ts';
import { LOG_EXCHANGE } from '../vhost/built-in-exchanges.ts';

/** A logger that also publishes each line to `amq.rabbitmq.log` in the default vhost, with its level as the key. */
export class LogExchange implements Logger {
  private broker: Broker | undefined = undefined;

  constructor(
    private readonly inner: Logger,
    private readonly leastLevel: LogLevel,
  ) {}

  attach(broker: Broker): void {
    this.broker = broker;
  }

  debug(fields: object, message: string): void {
    this.log('debug', fields, message);
  }

  info(fields: object, message: string): void {
    this.log('info', fields, message);
  }

  warn(fields: object, message: string): void {
    this.log('warn', fields, message);
  }

  error(fields: object, message: string): void {
    this.log('error', fields, message);
  }

  private log(level: keyof Logger, fields: object, message: string): void {
    this.inner[level](fields, message);
    const { broker } = this;
    if (!broker || LOG_LEVELS.indexOf(level) < LOG_LEVELS.indexOf(this.leastLevel)) return;
    const vhost = broker.vhosts.find(broker.settings.defaultVhost);
    vhost?.internalPublisher.publish(LOG_EXCHANGE, () => {
      const [routingKey, now] = [level === 'warn' ? 'warning' : level, new Date(vhost.clock.nowMs())];
      const line = `${now.toISOString()} [${routingKey}] ${message} ${JSON.stringify(fields, plainValue)}\n`;
      const headers = tableFrom({ node: broker.settings.nodeName });
      const properties = { contentType: 'text/plain', timestamp: BigInt(Math.floor(now.getTime() / 1000)), headers };
      return { routingKey, properties, body: Buffer.from(line) };
    });
  }
}

function plainValue(_name: string, value: unknown): unknown {
  return typeof value === 'bigint' || value instanceof Error ? String(value) : value;
}
