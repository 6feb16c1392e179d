import { BUILT_IN_PLUGINS, RABBITMQ_VERSION } from '../../../runtime/version.ts';
import type { Command, Commands } from '../command.ts';
import { Exit, Failure } from '../failure.ts';
import { say } from '../output.ts';

function confirming(exitCodeIfMissing: number): Command {
  return {
    usage: '[plugin...]',
    runAlone(_options, ...plugins) {
      const missing = plugins.filter((plugin) => !BUILT_IN_PLUGINS.includes(plugin));
      if (missing.length === 0) return say(...plugins.map((plugin) => `${plugin} is built in`));
      throw new Failure(exitCodeIfMissing, `Leveret does not have these plugins: ${missing.join(', ')}`);
    },
  };
}

/** There is nothing to change, so these need no running broker, and work in a Dockerfile. */
export const pluginCommands: Commands = {
  enable: confirming(Exit.software),
  set: confirming(Exit.software),
  is_enabled: confirming(Exit.unavailable),
  disable: {
    usage: '[plugin...]',
    runAlone(_options, ...plugins) {
      const builtIn = plugins.filter((plugin) => BUILT_IN_PLUGINS.includes(plugin));
      if (builtIn.length === 0) return undefined;
      throw new Failure(Exit.software, `These are built in, and stay on: ${builtIn.join(', ')}`);
    },
  },
  list: {
    usage: '[text]',
    runAlone({ minimal }, text = '') {
      const plugins = BUILT_IN_PLUGINS.filter((plugin) => plugin.includes(text));
      return {
        lines: plugins.map((plugin) => (minimal ? plugin : `[E*] ${plugin} ${RABBITMQ_VERSION}`)),
        json: { plugins },
      };
    },
  },
};
