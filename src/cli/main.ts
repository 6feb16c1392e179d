#!/usr/bin/env node
import { parse } from 'node:path';
import { Command } from 'commander';
import { InvalidInput } from '../runtime/invalid-input.ts';
import { errorText, StartupError } from '../runtime/startup-error.ts';
import { VERSION } from '../runtime/version.ts';
import { consumeCommand, publishCommand } from './messages.ts';
import { perfCommand } from './perf.ts';
import { configCommand, startCommand } from './start-command.ts';
import { storeCommand } from './store.ts';
import { traceCommand } from './trace.ts';

/** What a link to this file is short for. */
const LINKS = new Map([
  ['rabbitmq-server', 'start'],
  ['rabbitmqctl', 'ctl'],
  ['rabbitmq-diagnostics', 'ctl'],
  ['rabbitmq-plugins', 'plugins'],
]);

/** These take RabbitMQ's arguments, and so parse their own. */
function toolCommand(name: 'ctl' | 'plugins', description: string): Command {
  return new Command(name)
    .description(description)
    .argument('[arguments...]')
    .helpOption(false)
    .allowUnknownOption()
    .passThroughOptions()
    .action(async (args: string[]) => {
      process.exitCode = await (await import('./ctl/run.ts')).runTool(name, args);
    });
}

const program = new Command('leveret')
  .description('An AMQP 0-9-1 message broker that RabbitMQ clients use unchanged.')
  .version(VERSION)
  .enablePositionalOptions()
  .addCommand(startCommand())
  .addCommand(configCommand())
  .addCommand(toolCommand('ctl', "manage a running broker with rabbitmqctl's and rabbitmq-diagnostics' commands"))
  .addCommand(toolCommand('plugins', "answer rabbitmq-plugins' commands"))
  .addCommand(publishCommand())
  .addCommand(consumeCommand())
  .addCommand(traceCommand())
  .addCommand(storeCommand())
  .addCommand(perfCommand());

const args = process.argv.slice(2);
const linked = LINKS.get(parse(process.argv[1] ?? '').name);
// Commander's own default command would take a misspelt command for an argument, and suggest nothing.
if (linked || args.length === 0 || /^--(?!help$|version$)/.test(args[0] ?? '')) args.unshift(linked ?? 'start');

// A reader such as `head` may go before all is written.
process.stdout.on('error', (error) => {
  if (error.code !== 'EPIPE') throw error;
});

try {
  await program.parseAsync(args, { from: 'user' });
} catch (error) {
  // What the user can mend takes one line. Anything else is our bug, and its stack is wanted.
  console.error(
    error instanceof StartupError || error instanceof InvalidInput ? `leveret: ${errorText(error)}` : error,
  );
  process.exitCode = 1;
}
