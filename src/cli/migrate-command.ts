// The flags of `leveret migrate`. Its work is loaded on demand, to keep `leveret start` fast.
import { Command, Option } from 'commander';
import { nodeOption, urlOption } from './broker-options.ts';
import type { MigrateFlags } from './migrate.ts';

const required = (flags: string, description: string, variable: string): Option =>
  new Option(flags, description).env(variable).makeOptionMandatory();

export function migrateCommand(): Command {
  return new Command('migrate')
    .description("bring a RabbitMQ's definitions and waiting messages into a running broker")
    .addOption(required('--from <url>', 'the source, as amqp://user:password@host:5672', 'LEVERET_MIGRATE_FROM'))
    .addOption(required('--from-api <url>', 'its HTTP API, as http://host:15672', 'LEVERET_MIGRATE_FROM_API'))
    .addOption(urlOption('this machine').env('LEVERET_HTTP_URL'))
    .addOption(nodeOption('-n, --node <name>').env('RABBITMQ_NODENAME'))
    .option('-p, --vhost <name>', 'only this vhost (default: the one in --from, or all)')
    .option('--copy', 'leave the messages at the source too')
    .option('--allow-loss', 'also bring what is left at the source because some of it could be lost')
    .option('--dry-run', 'say what would be brought, and change nothing')
    .option('-q, --quiet', 'print no progress')
    .action(async (flags: MigrateFlags) => {
      process.exitCode = await (await import('./migrate.ts')).runMigration(flags);
    });
}
