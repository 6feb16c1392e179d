import { join } from 'node:path';
import { Pattern } from '../../../runtime/pattern/pattern.ts';
import { BUILT_IN_PLUGINS, PLUGIN_SWITCHES } from '../../../runtime/plugins.ts';
import type { Command, Commands } from '../command.ts';
import { CommandError, ExitCode } from '../errors.ts';
import { type Report, textReport } from '../output.ts';
import { readRelease } from '../release.ts';
import { healthCommands } from './health.ts';

/**
 * RabbitMQ's plugins that do nothing until a setting, a parameter or a declaration uses them. Images often enable them
 * unused, so enabling one succeeds. A plugin that opens a port is not among them.
 */
const DORMANT =
  /^rabbitmq_(amqp1_0|auth_backend_(cache|http|internal_loopback|ldap|oauth2)|peer_discovery_(aws|common|consul|etcd|k8s)|(jms_topic|random|recent_history)_exchange|sharding|top|tracing|trust_store)$/;

const ALL_PLUGINS = [...new Set([...BUILT_IN_PLUGINS, ...PLUGIN_SWITCHES.keys()])].sort();

const isBuiltIn = (plugin: string): boolean => ALL_PLUGINS.includes(plugin);
const hasSwitch = (plugin: string): boolean => PLUGIN_SWITCHES.has(plugin);

function confirmBuiltIn(plugins: readonly string[], exitCodeIfMissing: number): Report {
  const missing = plugins.filter((plugin) => !isBuiltIn(plugin));
  if (missing.length === 0) return textReport(...plugins.map((plugin) => `${plugin} is built in`));
  throw new CommandError(exitCodeIfMissing, `Leveret does not have these plugins: ${missing.join(', ')}`);
}

const switchedOn = async (): Promise<string[]> =>
  (await import('../../config/configuration.ts')).switchedOnPlugins(process.env);

/** Changes `enabled_plugins`, and fails if there is none or rabbitmq.conf overrides it. */
async function switchPlugins(plugins: string[], isOn: boolean): Promise<void> {
  if (plugins.length === 0) return;
  const { RABBITMQ_ENABLED_PLUGINS_FILE, LEVERET_CONFIG_DIR } = process.env;
  const path = RABBITMQ_ENABLED_PLUGINS_FILE || (LEVERET_CONFIG_DIR && join(LEVERET_CONFIG_DIR, 'enabled_plugins'));
  const { setInPluginsFile } = await import('../../../server/config/plugins-file.ts');
  if (path) for (const plugin of plugins) await setInPluginsFile(path, plugin, isOn);
  // In a Dockerfile the configuration may name secrets that only the container will have.
  const on = await switchedOn().catch(() => (Boolean(path) === isOn ? plugins : []));
  for (const plugin of plugins) {
    if (on.includes(plugin) !== isOn) {
      const advice = `set ${PLUGIN_SWITCHES.get(plugin)} = ${isOn} in rabbitmq.conf`;
      throw new CommandError(ExitCode.software, `To ${isOn ? 'enable' : 'disable'} ${plugin}, ${advice}`);
    }
    console.error(`Note: ${plugin} is ${isOn ? 'on' : 'off'} from the next start`);
  }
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
    await switchPlugins(given.filter(hasSwitch), true);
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
      const on = plugins.some(hasSwitch) ? await switchedOn() : [];
      const off = plugins.find((plugin) => hasSwitch(plugin) && !on.includes(plugin));
      if (off) throw new CommandError(ExitCode.unavailable, `${off} is not enabled`);
      return confirmBuiltIn(plugins, ExitCode.unavailable);
    },
  },
  version: healthCommands.version as Command,
  disable: {
    description: 'switch the event exchange, MQTT or STOMP off, and fail for any other plugin that is built in',
    usage: '[plugin...]',
    options: ['all'],
    async runOffline({ all }, ...plugins) {
      const fixed = (all ? BUILT_IN_PLUGINS : plugins.filter(isBuiltIn)).filter((plugin) => !hasSwitch(plugin));
      if (fixed.length > 0)
        throw new CommandError(ExitCode.software, `These are built in, and stay on: ${fixed.join(', ')}`);
      await switchPlugins(plugins.filter(hasSwitch), false);
      return undefined;
    },
  },
  list: {
    description: 'list the built-in plugins that are on',
    options: ['minimal'],
    usage: '[pattern]',
    async runOffline({ minimal }, pattern = '') {
      const release = await readRelease();
      const on = await switchedOn().catch((): string[] => []);
      const isOn = (plugin: string): boolean => !hasSwitch(plugin) || on.includes(plugin);
      const plugins = ALL_PLUGINS.filter((plugin) => isOn(plugin) && new Pattern(pattern).matches(plugin));
      return {
        lines: plugins.map((plugin) => (minimal ? plugin : `[E*] ${plugin} ${release}`)),
        json: { plugins },
      };
    },
  },
};
