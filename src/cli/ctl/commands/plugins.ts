import { BUILT_IN_PLUGINS } from '../../../runtime/version.ts';
import type { Command, Commands } from '../command.ts';
import { CommandError, ExitCode } from '../errors.ts';
import { textReport } from '../output.ts';
import { readRelease } from '../release.ts';

function builtInCheck(exitCodeIfMissing: number): Command {
  return {
    description: 'succeed if all of these plugins are built in',
    usage: '[plugin...]',
    runOffline(_options, ...plugins) {
      const missing = plugins.filter((plugin) => !BUILT_IN_PLUGINS.includes(plugin));
      if (missing.length === 0) return textReport(...plugins.map((plugin) => `${plugin} is built in`));
      throw new CommandError(exitCodeIfMissing, `Leveret does not have these plugins: ${missing.join(', ')}`);
    },
  };
}

/** Plugins are built in, so these commands change nothing. They need no broker, and so work in a Dockerfile. */
export const pluginCommands: Commands = {
  enable: builtInCheck(ExitCode.software),
  set: builtInCheck(ExitCode.software),
  is_enabled: builtInCheck(ExitCode.unavailable),
  disable: {
    description: 'fail if any of these plugins is built in',
    usage: '[plugin...]',
    runOffline(_options, ...plugins) {
      const builtIn = plugins.filter((plugin) => BUILT_IN_PLUGINS.includes(plugin));
      if (builtIn.length === 0) return undefined;
      throw new CommandError(ExitCode.software, `These are built in, and stay on: ${builtIn.join(', ')}`);
    },
  },
  list: {
    description: 'list the built-in plugins',
    options: ['minimal'],
    usage: '[text]',
    async runOffline({ minimal }, text = '') {
      const release = await readRelease();
      const plugins = BUILT_IN_PLUGINS.filter((plugin) => plugin.includes(text));
      return {
        lines: plugins.map((plugin) => (minimal ? plugin : `[E*] ${plugin} ${release}`)),
        json: { plugins },
      };
    },
  },
};
