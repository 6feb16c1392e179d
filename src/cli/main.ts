import { parse } from 'node:path';
import { Command } from 'commander';
import { InvalidInput } from '../runtime/invalid-input.ts';
import { StartupError } from '../runtime/startup-error.ts';
import { VERSION } from '../runtime/version.ts';
import { backupCommand, restoreCommand } from './backup-commands.ts';
import { execCommand } from './exec-command.ts';
import { reportFailure } from './failure.ts';
import { consumeCommand, publishCommand } from './messages.ts';
import { migrateCommand } from './migrate-command.ts';
import { perfCommand } from './perf.ts';
import { guardStandardOutput } from './standard-output.ts';
import { configCommand, startCommand } from './start-command.ts';
import { storeCommand } from './store.ts';
import { messagesCommand } from './toolbox/command.ts';
import { traceCommand } from './trace.ts';
import { whyCommand } from './why.ts';

/** The command that runs when this file is started through a link with one of RabbitMQ's names. */
const LINKS = new Map([
  ['rabbitmq-server', 'start'],
  ['rabbitmqctl', 'ctl'],
  ['rabbitmq-diagnostics', 'ctl'],
  ['rabbitmq-plugins', 'plugins'],
  ['rabbitmqadmin', 'admin'],
]);

/** Passes its arguments on to the tool's own program, which is loaded on demand to keep `leveret start` fast. */
function toolCommand(name: 'ctl' | 'plugins' | 'admin', description: string): Command {
  return new Command(name)
    .description(description)
    .argument('[arguments...]')
    .helpOption(false)
    .allowUnknownOption()
    .passThroughOptions()
    .action(async (args: string[]) => {
      process.exitCode = await (name === 'admin'
        ? (await import('./ctl/admin/program.ts')).runAdmin(args)
        : (await import('./ctl/program.ts')).runTool(name, args));
    });
}

const program = new Command('leveret')
  .description('An AMQP 0-9-1 message broker that RabbitMQ clients use unchanged.')
  .version(VERSION)
  .enablePositionalOptions()
  .addCommand(startCommand())
  .addCommand(execCommand())
  .addCommand(configCommand())
  .addCommand(toolCommand('ctl', "manage a running broker with rabbitmqctl's and rabbitmq-diagnostics' commands"))
  .addCommand(toolCommand('plugins', "answer rabbitmq-plugins' commands"))
  .addCommand(toolCommand('admin', "manage a broker over HTTP with rabbitmqadmin's commands"))
  .addCommand(publishCommand())
  .addCommand(consumeCommand())
  .addCommand(messagesCommand())
  .addCommand(traceCommand())
  .addCommand(whyCommand())
  .addCommand(backupCommand())
  .addCommand(restoreCommand())
  .addCommand(migrateCommand())
  .addCommand(storeCommand())
  .addCommand(perfCommand());

async function run(args: string[]): Promise<void> {
  const linked = LINKS.get(parse(process.argv[1] ?? '').name);
  if (linked === 'start') {
    guardStandardOutput();
    return (await import('./server-arguments.ts')).runServer(startCommand(), args);
  }
  // `start` is not Commander's default command, because that would take a misspelt command for an argument.
  if (linked || args.length === 0 || /^--(?!help$|version$)/.test(args[0] ?? '')) args.unshift(linked ?? 'start');
  // Only a tool's own program knows its commands.
  if (args[0] === 'help' && /^(ctl|plugins|admin)$/.test(args[1] ?? '')) args.splice(0, 2, args[1] ?? '', 'help');

  const [name = ''] = args;
  if (!program.commands.some((command) => command.name() === name)) {
    const { commandNamesOf } = await import('./ctl/tools.ts');
    if (commandNamesOf('ctl').includes(name))
      program.error(`error: unknown command '${name}'\n(Did you mean 'leveret ctl ${name}'?)`);
  }

  guardStandardOutput();
  await program.parseAsync(args, { from: 'user' });
}

// Node exits when nothing is left to wait for, and that must not look like success while the command is unfinished.
const failUnfinished = (): void => {
  process.exitCode ||= 1;
};
process.once('beforeExit', failUnfinished);
run(process.argv.slice(2))
  .finally(() => process.off('beforeExit', failUnfinished))
  .catch((error) => {
    // An error that the user can fix gets one line. Any other is a bug, and is printed with its stack.
    if (error instanceof StartupError || error instanceof InvalidInput) return reportFailure(error);
    console.error(error);
    process.exitCode = 1;
  });
