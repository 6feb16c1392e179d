// The flags of `leveret backup` and `leveret restore`. Their work is loaded on demand, to keep `leveret start` fast.
import { Command, Option } from 'commander';
import type { BackupFlags } from './backup.ts';
import { nodeOption, urlOption } from './broker-options.ts';
import type { RestoreFlags } from './restore.ts';

export function backupCommand(): Command {
  return new Command('backup')
    .description("save a consistent snapshot of a running broker's or cluster's store")
    .argument('<file>', 'the file to write, or - for standard output')
    .addOption(urlOption('this machine').env('LEVERET_HTTP_URL'))
    .addOption(nodeOption('-n, --node <name>').env('RABBITMQ_NODENAME'))
    .option('-q, --quiet', 'print only errors')
    .action(async (file: string, flags: BackupFlags) => (await import('./backup.ts')).backUp(file, flags));
}

export function restoreCommand(): Command {
  return new Command('restore')
    .description('verify a backup, and make a new store of it')
    .argument('<file>', 'a file that `leveret backup` wrote')
    .option('--data-dir <dir>', 'a folder that holds no store')
    .addOption(new Option('--store <url>', 'a PostgreSQL database that holds no store').conflicts('dataDir'))
    .addOption(new Option('--verify-only', 'verify the file, and restore nothing').conflicts(['dataDir', 'store']))
    .option('-q, --quiet', 'print only errors')
    .action(async (file: string, flags: RestoreFlags) => (await import('./restore.ts')).restore(file, flags));
}
