import { Command, InvalidArgumentError, Option } from 'commander';
import { DEFAULT_VERSION_NAME, VERSION_NAMES } from '../core/version/versions.ts';
import { LOG_LEVELS } from '../runtime/logger.ts';
import { DEFAULT_PORT } from '../server/launch.ts';
import { DEFAULT_DATA_DIR, type Flags, loadConfiguration } from './config/configuration.ts';
import { DEFAULT_HTTP_PORT } from './config/listeners.ts';
import { Signals } from './signals.ts';

export function startCommand(): Command {
  return withFlags(new Command('start').description('run the broker (the default command)')).action(
    async (flags: Flags) => {
      const signals = new Signals();
      await (await import('./start.ts')).start(flags, signals);
    },
  );
}

export function configCommand(): Command {
  const description = 'check the configuration and print each setting with its source, without secrets';
  return withFlags(new Command('config').description(description)).action(async (flags: Flags) => {
    const { describeConfiguration } = await import('./config/describe.ts');
    console.log(describeConfiguration(await loadConfiguration(flags, process.env)).join('\n'));
  });
}

/** The flags have no Commander defaults, which would override variables and files. */
function withFlags(command: Command): Command {
  return command
    .option('--host <host>', 'address to listen on (default: 127.0.0.1 and ::1)', parseText)
    .option('--port <port>', `AMQP port; 0 picks a free one (default: ${DEFAULT_PORT})`, parsePort)
    .option('--http-port <port>', `HTTP port; 0 picks a free one (default: ${DEFAULT_HTTP_PORT})`, parsePort)
    .option('--mqtt-port <port>', 'serve MQTT on this port (usually 1883)', parsePort)
    .option('--stomp-port <port>', 'serve STOMP on this port (usually 61613)', parsePort)
    .option('--web-mqtt-port <port>', 'serve MQTT over WebSocket on this port (usually 15675)', parsePort)
    .option('--web-stomp-port <port>', 'serve STOMP over WebSocket on this port (usually 15674)', parsePort)
    .option('--data-dir <dir>', `folder to store in (default: ${DEFAULT_DATA_DIR})`, parseText)
    .addOption(new Option('--memory', 'store nothing on disk').conflicts('dataDir'))
    .addOption(
      new Option('--store <url>', 'be a node of the cluster on this postgres:// database').conflicts([
        'dataDir',
        'memory',
      ]),
    )
    .option('--advertise <host:port>', 'where other nodes reach this one (default: 127.0.0.1, AMQP port + 20000)')
    .option('--config <file>', 'a rabbitmq.conf; conf.d/ beside it is read too', parseText)
    .option('--definitions <path>', 'a definitions file, or a folder of them, to load', parseText)
    .addOption(
      new Option(
        '--rabbitmq-version <version>',
        `the version of RabbitMQ to imitate (default: ${DEFAULT_VERSION_NAME})`,
      ).choices(VERSION_NAMES),
    )
    .option('--dev', 'trace messages, warn of what will hurt later, and serve the clock, reset and faults over HTTP')
    .addOption(
      new Option('--clock <kind>', 'with --dev, manual makes message time stand still until it is advanced').choices([
        'real',
        'manual',
      ]),
    )
    .option('--remote-links', 'with --dev, let shovels and federation dial other brokers')
    .addOption(new Option('--log-level <level>', 'least level to log (default: info)').choices(LOG_LEVELS));
}

function parsePort(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65_535) throw new InvalidArgumentError('Give a number from 0 to 65535.');
  return Number(text);
}

function parseText(text: string): string {
  if (text === '') throw new InvalidArgumentError('It must not be empty.');
  return text;
}
