// `leveret ctl` and `leveret plugins`, with the arguments, output and exit codes of RabbitMQ's tools.

import { setTimeout as sleep } from 'node:timers/promises';
import { CommanderError, Command as Program } from 'commander';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import { didYouMean } from '../../runtime/suggestion.ts';
import { chosenVhost } from '../broker-options.ts';
import { absenceOf } from './absent-commands.ts';
import { ApiClient } from './api-client.ts';
import type { BrokerCommand, Command, Invocation, Outcome } from './command.ts';
import { AppStopped, BrokerUnreachable, CommandError, ExitCode } from './errors.ts';
import { BROKER_OPTIONS, COMMAND_OPTIONS, IGNORED_OPTIONS, type Options, OUTPUT_OPTIONS } from './options.ts';
import { linesOf, printable, textReport } from './output.ts';
import { COMMAND_GROUPS, commandNamesOf, type Tool } from './tools.ts';

const DEFAULT_TIMEOUT_SECONDS = 60;
const DEFAULT_WAIT_SECONDS = 300;
const RETRY_MS = 100;

/** Returns the exit code. */
export async function runTool(tool: Tool, args: string[]): Promise<number> {
  try {
    await programOf(tool).parseAsync(args[0] === '-?' ? ['--help'] : args, { from: 'user' });
    return 0;
  } catch (error) {
    // Commander throws after it has printed help.
    if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : ExitCode.usage;
    if (!(error instanceof CommandError || error instanceof InvalidInput)) throw error;
    console.error(`Error:\n${printable(error.message)}`);
    return error instanceof CommandError ? error.exitCode : ExitCode.data;
  }
}

function programOf(tool: Tool): Program {
  const program = new Program(`leveret ${tool}`)
    .usage('[options] <command>')
    .argument('[command...]')
    .commandsGroup('Help:')
    .helpCommand('help [command]', "show a command's arguments and options")
    .configureOutput({
      writeOut: (text) => console.log(text.trimEnd()),
      writeErr: (text) => console.error(text.trimEnd()),
      outputError: () => {},
    })
    .configureHelp({
      subcommandTerm: (command) => command.name(),
      visibleOptions: () => [...(tool === 'ctl' ? BROKER_OPTIONS : []), ...OUTPUT_OPTIONS],
    })
    // An absent command's own options are unknown here, and must not hide the reason for its absence.
    .allowUnknownOption()
    .action(([name]: string[]) => (name === undefined ? program.help({ error: true }) : answerAbsent(tool, name)));
  program.exitOverride((error) => throwUsageError(error, program));

  // RabbitMQ accepts any option before or after the command's name, so the top level parses them all.
  for (const option of [...BROKER_OPTIONS, ...OUTPUT_OPTIONS, ...IGNORED_OPTIONS, ...Object.values(COMMAND_OPTIONS)]) {
    program.addOption(option);
  }
  for (const [heading, commands] of Object.entries(COMMAND_GROUPS[tool])) {
    program.commandsGroup(heading);
    for (const [name, command] of Object.entries(commands)) addCommand(program, name, command);
  }
  return program;
}

function addCommand(program: Program, name: string, command: Command): void {
  const { description, usage = '', options = [], helpNote = '' } = command;
  const subcommand = program.command(name).description(description).usage(`[options] ${usage}`.trim());
  if (usage) subcommand.arguments(usage);
  const ownOptions = options.map((option) => COMMAND_OPTIONS[option]);
  subcommand
    .configureHelp({
      visibleOptions: () => [...ownOptions, ...('run' in command ? BROKER_OPTIONS : []), ...OUTPUT_OPTIONS],
    })
    .addHelpText('after', helpNote && `\n${helpNote}`)
    .exitOverride((error) => throwUsageError(error, subcommand))
    .action(() => execute(command, program.opts<Options>(), subcommand.args));
}

/** Rewords Commander's errors as RabbitMQ's, and keeps passwords out of them. */
function throwUsageError(error: CommanderError, command: Program): never {
  if (error.code.startsWith('commander.help')) throw error;
  const usage = `Usage: ${command.name()} ${command.usage()}`;
  const messages: Record<string, string | false> = {
    'commander.missingArgument': `not enough arguments. ${usage}`,
    'commander.excessArguments': `too many arguments. ${usage}`,
    'commander.unknownOption':
      usage.includes('password') && "An option is unknown. Put '--' before a password that starts with '-'",
  };
  throw new CommandError(
    ExitCode.usage,
    messages[error.code] || error.message.replace(/^error: /, '').replace('\n', ' '),
  );
}

function answerAbsent(tool: Tool, name: string): void {
  const absence = absenceOf(tool, name);
  if (!absence) throw unknownCommand(tool, name);
  if (!absence.succeeds) throw new CommandError(ExitCode.usage, `Leveret has no '${name}'. ${absence.reason}.`);
  console.error(`Note: '${name}' has nothing to do. ${absence.reason}.`);
}

function unknownCommand(tool: Tool, name: string): CommandError {
  // An unknown option's value is left out of the error, because it may be a secret.
  if (name.startsWith('-')) return new CommandError(ExitCode.usage, `unknown option '${name.split('=')[0]}'`);
  const advice = didYouMean(name, commandNamesOf(tool)) || " 'help' lists them all.";
  return new CommandError(ExitCode.usage, `Command '${name}' not found.${advice}`);
}

async function execute(command: Command, options: Options, args: string[]): Promise<void> {
  const output = await ('run' in command ? runOnBroker(command, options, args) : command.runOffline(options, ...args));
  const style = { formatter: options.formatter, headers: !options.silent && options.tableHeaders !== false };
  if (output) for (const line of linesOf(output, style)) console.log(line);
}

async function runOnBroker(command: BrokerCommand, given: Options, args: string[]): Promise<Awaited<Outcome>> {
  const options = { ...given, vhost: chosenVhost(given) };
  const { node, url, vhost = '/' } = options;
  const timeoutMs =
    1000 * (options.timeout ?? (command.waitsForBroker ? DEFAULT_WAIT_SECONDS : DEFAULT_TIMEOUT_SECONDS));
  const isQuiet = options.quiet || options.silent || options.formatter === 'json' || options.formatter === 'csv';
  const announce = (line: string): void => void (isQuiet || console.log(printable(line)));
  for (const deadlineMs = performance.now() + timeoutMs; ; await sleep(RETRY_MS)) {
    try {
      const api = await ApiClient.find({ node, url, timeoutMs }, process.env);
      return await attempt(command, { options, vhost, api, timeoutMs, announce }, args);
    } catch (error) {
      if (
        error instanceof BrokerUnreachable &&
        error.isDown &&
        options.idempotent &&
        command.options?.includes('idempotent')
      )
        return textReport('No broker is running');
      if (!(error instanceof BrokerUnreachable && command.waitsForBroker && performance.now() < deadlineMs))
        throw error;
    }
  }
}

async function attempt(command: BrokerCommand, invocation: Invocation, args: string[]): Promise<Awaited<Outcome>> {
  try {
    return await command.run(invocation, ...args);
  } catch (error) {
    if (error instanceof AppStopped && command.whenAppStopped) return await command.whenAppStopped(invocation);
    throw error;
  }
}
