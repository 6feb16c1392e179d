import { join } from 'node:path';
import { Pattern } from '../../../runtime/pattern/pattern.ts';
import { BUILT_IN_PLUGINS, EVENT_PLUGIN } from '../../../runtime/version.ts';
import type { Command, Commands } from '../command.ts';
import { CommandError, ExitCode } from '../errors.ts';
import { type Report, textReport } from '../output.ts';
import { readRelease } from '../release.ts';
import { healthCommands } from './health.ts';

/**
 * RabbitMQ's own plugins that do nothing until a setting, a parameter or a declaration uses them, which Leveret then
 * answers itself. Images often enable them unused. One that opens a port by being enabled is not among them.
 */
const DORMANT =
  /^rabbitmq_(amqp1_0|auth_backend_(cache|http|internal_loopback|ldap|oauth2)|peer_discovery_(aws|common|consul|etcd|k8s)|(jms_topic|random|recent_history)_exchange|sharding|top|tracing|trust_store)$/;

const isBuiltIn = (plugin: string): boolean => BUILT_IN_PLUGINS.includes(plugin);

function confirmBuiltIn(plugins: readonly string[], exitCodeIfMissing: number): Report {
  const missing = plugins.filter((plugin) => !isBuiltIn(plugin));
  if (missing.length === 0) return textReport(...plugins.map((plugin) => `${plugin} is built in`));
  throw new CommandError(exitCodeIfMissing, `Leveret does not have these plugins: ${missing.join(', ')}`);
}

const areEventsOn = async (): Promise<boolean> =>
  (await import('../../config/configuration.ts')).hasEventExchange(process.env);

/** Changes `enabled_plugins`, and fails if there is none or rabbitmq.conf overrides it. */
async function switchEvents(isOn: boolean): Promise<void> {
  const { RABBITMQ_ENABLED_PLUGINS_FILE, LEVERET_CONFIG_DIR } = process.env;
  const path = RABBITMQ_ENABLED_PLUGINS_FILE || (LEVERET_CONFIG_DIR && join(LEVERET_CONFIG_DIR, 'enabled_plugins'));
  if (path) await (await import('../../../server/config/plugins-file.ts')).setInPluginsFile(path, EVENT_PLUGIN, isOn);
  // In a Dockerfile the configuration may name secrets that only the container will have.
  if ((await areEventsOn().catch(() => (path ? isOn : !isOn))) !== isOn) {
    const advice = `set leveret.event_exchange = ${isOn} in rabbitmq.conf`;
    throw new CommandError(ExitCode.software, `To ${isOn ? 'enable' : 'disable'} ${EVENT_PLUGIN}, ${advice}`);
  }
  console.error(`Note: ${EVENT_PLUGIN} is ${isOn ? 'on' : 'off'} from the next start`);
}

const enable: Command = {
  description: 'succeed if each of these plugins is built in, or does nothing until it is used',
  usage: '[plugin...]',
  options: ['all'],
  async runOffline({ all }, ...given) {
    const plugins = all ? BUILT_IN_PLUGINS : given;
    const dormant = plugins.filter((plugin) => !isBuiltIn(plugin) && DORMANT.test(plugin));
    const others = plugins.filter((plugin) => !dormant.includes(plugin));
    const report = confirmBuiltIn(others, ExitCode.software);
    for (const plugin of dormant) console.error(`Note: Leveret does not have ${plugin}, so nothing may rely on it`);
    if (given.includes(EVENT_PLUGIN)) await switchEvents(true);
    return report;
  },
};

/** Plugins are built in, so these commands install nothing. They need no broker, and so work in a Dockerfile. */
export const pluginCommands: Commands = {
  enable,
  set: enable,
  is_enabled: {
    description: 'succeed if all of these plugins are built in and on',
    usage: '[plugin...]',
    async runOffline(_options, ...plugins) {
      if (plugins.includes(EVENT_PLUGIN) && !(await areEventsOn())) {
        throw new CommandError(ExitCode.unavailable, `${EVENT_PLUGIN} is not enabled`);
      }
      return confirmBuiltIn(plugins, ExitCode.unavailable);
    },
  },
  version: healthCommands.version as Command,
  disable: {
    description: 'switch the event exchange off, and fail for any other plugin that is built in',
    usage: '[plugin...]',
    options: ['all'],
    async runOffline({ all }, ...plugins) {
      const fixed = (all ? BUILT_IN_PLUGINS : plugins.filter(isBuiltIn)).filter((plugin) => plugin !== EVENT_PLUGIN);
      if (fixed.length > 0)
        throw new CommandError(ExitCode.software, `These are built in, and stay on: ${fixed.join(', ')}`);
      if (plugins.includes(EVENT_PLUGIN)) await switchEvents(false);
      return undefined;
    },
  },
  list: {
    description: 'list the built-in plugins that are on',
    options: ['minimal'],
    usage: '[pattern]',
    async runOffline({ minimal }, pattern = '') {
      const release = await readRelease();
      const off = (await areEventsOn().catch(() => false)) ? undefined : EVENT_PLUGIN;
      const plugins = BUILT_IN_PLUGINS.filter((plugin) => plugin !== off && new Pattern(pattern).matches(plugin));
      return {
        lines: plugins.map((plugin) => (minimal ? plugin : `[E*] ${plugin} ${release}`)),
        json: { plugins },
      };
    },
  },
};
