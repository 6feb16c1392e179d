import type { LaunchOptions } from '../launch.ts';
import { loginBackendsOf } from './auth-backends.ts';
import type { Layers } from './layers.ts';
import { mqttSettingsOf } from './mqtt.ts';
import { webSocketPortsOf } from './protocols.ts';
import { defaultUserOf, httpSettingsOf, settingsOf } from './settings.ts';
import { stompSettingsOf } from './stomp.ts';
import { name, text } from './values.ts';
import { vhostDefaultsOf } from './vhost-defaults.ts';

/** Each of these names the definitions' file or folder. */
export const DEFINITIONS_KEYS = ['load_definitions', 'management.load_definitions', 'definitions.local.path'];

/** What a configuration says apart from listeners and paths. The command and a test broker both obey it. */
export function configuredOptionsOf(layers: Layers) {
  return {
    vhosts: layers.get('leveret.vhosts', (given) => text(given.trim()).split(/\s+/).map(name)),
    vhostDefaults: vhostDefaultsOf(layers),
    clusterName: layers.get('cluster_name', name),
    defaultUser: defaultUserOf(layers),
    loginBackends: loginBackendsOf(layers),
    settings: settingsOf(layers),
    http: httpSettingsOf(layers),
    webSocketPorts: webSocketPortsOf(layers),
    mqtt: mqttSettingsOf(layers),
    stomp: stompSettingsOf(layers),
  } satisfies LaunchOptions;
}
