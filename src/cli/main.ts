#!/usr/bin/env node
import { Command } from 'commander';
import { errorText, StartupError } from '../runtime/startup-error.ts';
import { VERSION } from '../runtime/version.ts';
import { perfCommand } from './perf.ts';
import { startCommand } from './start.ts';
import { storeCommand } from './store.ts';

const program = new Command('leveret')
  .description('An AMQP 0-9-1 message broker that RabbitMQ clients use unchanged.')
  .version(VERSION)
  .addCommand(startCommand())
  .addCommand(storeCommand())
  .addCommand(perfCommand());

// Commander's own default command would take a misspelt command for an argument, and suggest nothing.
const args = process.argv.slice(2);
if (args.length === 0 || /^--(?!help$|version$)/.test(args[0] ?? '')) args.unshift('start');

try {
  await program.parseAsync(args, { from: 'user' });
} catch (error) {
  // What the user can mend takes one line. Anything else is our bug, and its stack is wanted.
  console.error(error instanceof StartupError ? `leveret: ${errorText(error)}` : error);
  process.exitCode = 1;
}
