// The commands that act on a node itself. The broker takes them only with its token.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Watermark } from '../../../core/broker/settings.ts';
import { InvalidInput } from '../../../runtime/invalid-input.ts';
import { factor, logLevel, type Parse, size } from '../../../server/config/values.ts';
import { reasonOf } from '../api-client.ts';
import type { Command, Commands, Invocation } from '../command.ts';
import { CommandError, ExitCode } from '../errors.ts';
import { hasEnded } from '../node-file.ts';

const POLL_MS = 50;

/** Resolves with the broker's process id. */
async function control({ api }: Invocation, action: string, body?: object): Promise<number> {
  const response = await api.attempt('POST', `/node-controls/${action}`, body);
  if (response.status === 200) return JSON.parse(response.body).pid;
  const isMisuse = action === 'reset' && response.status === 400;
  throw new CommandError(isMisuse ? ExitCode.usage : ExitCode.unavailable, reasonOf(response));
}

/** In the banner, `NODE` stands for the node's name. */
function simple(description: string, banner: string, action: string, body?: object): Command {
  return {
    description,
    async run(invocation) {
      invocation.announce(banner.replace('NODE', () => invocation.api.node));
      await control(invocation, action, body);
    },
  };
}

/** The next line of a script may start a broker on the same data, so this waits until the process is gone. */
async function shutDown(invocation: Invocation): Promise<void> {
  const { api, announce, options, timeoutMs } = invocation;
  announce(`Stopping and halting node ${api.node} ...`);
  const pid = await control(invocation, 'shut-down');
  if (options.wait === false) return;
  for (const deadlineMs = performance.now() + timeoutMs; !(await hasEnded(pid)); await sleep(POLL_MS)) {
    if (performance.now() > deadlineMs) throw new CommandError(ExitCode.unavailable, `PID ${pid} is still running`);
  }
}

/** Reads an argument as rabbitmq.conf reads the same setting. */
function parsed<Value>(subject: string, parse: Parse<Value>, text: string): Value {
  try {
    return parse(text);
  } catch (error) {
    throw error instanceof InvalidInput ? new InvalidInput(`${subject} ${error.message}`) : error;
  }
}

function amountOf(kind: 'bytes' | 'share', text: string): Watermark {
  return kind === 'bytes' ? { bytes: parsed('The limit', size, text) } : { share: parsed('The limit', factor, text) };
}

/** Whether two arguments are given, of which the first must then be the keyword. */
function hasKeyword(keyword: string, first: string, second: string | undefined): second is string {
  if ((first === keyword) === (second !== undefined)) return first === keyword;
  throw new CommandError(ExitCode.usage, `give one value, or '${keyword}' and a value`);
}

const reset: Command = {
  description: 'erase all data; stop_app must come first',
  async run(invocation) {
    // The banner comes last, so that a reset which is refused does not look as if it had begun.
    await control(invocation, 'reset');
    invocation.announce(`Resetting node ${invocation.api.node} ...`);
  },
};

export const nodeCommands: Commands = {
  stop_app: simple(
    'close the clients and the AMQP, MQTT and STOMP ports, and leave the process running',
    'Stopping rabbit application on node NODE ...',
    'stop-app',
  ),
  start_app: simple('undo stop_app, and load the definitions again', 'Starting node NODE ...', 'start-app'),
  reset,
  force_reset: { ...reset, description: 'the same as reset' },
  shutdown: { description: 'stop the broker, and wait until its process has ended', options: ['wait'], run: shutDown },
  stop: {
    description: 'the same as shutdown; the file is not read',
    usage: '[pid_file]',
    options: ['idempotent'],
    run: shutDown,
  },
  suspend_listeners: simple(
    'close the AMQP, MQTT and STOMP ports, and keep the connections',
    'Will suspend client connection listeners on node NODE. The node will no longer accept client connections!',
    'suspend-listeners',
  ),
  resume_listeners: simple(
    'undo suspend_listeners',
    'Will resume client connection listeners on node NODE. The node will now accept client connections',
    'resume-listeners',
  ),
  set_vm_memory_high_watermark: {
    description: 'block publishers above this much memory, until the process ends',
    usage: '<fraction|absolute> [size]',
    async run(invocation, first = '', second) {
      const isAbsolute = hasKeyword('absolute', first, second);
      const limit = isAbsolute ? amountOf('bytes', second) : amountOf('share', first);
      if ('share' in limit && limit.share > 1) throw new InvalidInput('The limit must be a fraction from 0 to 1');
      const shown = isAbsolute ? `${second} bytes` : first;
      invocation.announce(`Setting memory threshold on ${invocation.api.node} to ${shown} ...`);
      await control(invocation, 'memory-watermark', limit);
    },
  },
  set_disk_free_limit: {
    description: 'block publishers below this much free disk, until the process ends',
    usage: '<size|mem_relative> [fraction]',
    async run(invocation, first = '', second) {
      const isRelative = hasKeyword('mem_relative', first, second);
      const limit = isRelative ? amountOf('share', second) : amountOf('bytes', first);
      const shown = isRelative ? `${second} times the total RAM` : `${first} bytes`;
      invocation.announce(`Setting disk free limit on ${invocation.api.node} to ${shown} ...`);
      await control(invocation, 'disk-free-limit', limit);
    },
  },
  deactivate_free_disk_space_monitoring: simple(
    'switch the disk alarm off',
    'Deactivating free disk space monitoring on node NODE...',
    'disk-monitoring',
    { enabled: false },
  ),
  activate_free_disk_space_monitoring: simple(
    'switch the disk alarm on again',
    'Activating free disk space monitoring on node NODE...',
    'disk-monitoring',
    { enabled: true },
  ),
  set_log_level: {
    description: 'set the least level to log, until the process ends',
    usage: '<debug|info|warning|error|critical|none>',
    async run(invocation, given = '') {
      const level = parsed('The level', logLevel, given);
      invocation.announce(`Setting log level to "${given}" ...`);
      await control(invocation, 'log-level', { level });
    },
  },
};
