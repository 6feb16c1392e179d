import type { BrokerCommand, Commands } from './command.ts';
import { accessCommands } from './commands/access.ts';
import { diagnosticCommands } from './commands/diagnostics.ts';
import { federationCommands } from './commands/federation.ts';
import { healthCommands } from './commands/health.ts';
import { listCommands } from './commands/lists.ts';
import { nodeCommands } from './commands/node.ts';
import { parameterCommands } from './commands/parameters.ts';
import { pluginCommands } from './commands/plugins.ts';
import { withQueueFilters } from './commands/queue-filters.ts';
import { shovelCommands } from './commands/shovels.ts';
import { streamCommands } from './commands/streams.ts';
import { topologyCommands } from './commands/topology.ts';
import { vhostCommands } from './commands/vhosts.ts';

export type Tool = 'ctl' | 'plugins';

/** Each tool's commands, under the headings of its help. */
export const COMMAND_GROUPS: Record<Tool, Record<string, Commands>> = {
  ctl: {
    'Health and status:': { ...healthCommands, ...diagnosticCommands },
    'The node, on its own machine only:': nodeCommands,
    'Lists:': { ...listCommands, list_queues: withQueueFilters(listCommands.list_queues as BrokerCommand) },
    'Users and permissions:': accessCommands,
    'Vhosts, policies and settings:': { ...vhostCommands, ...parameterCommands },
    'Queues, connections and definitions:': topologyCommands,
    'Links:': { ...shovelCommands, ...federationCommands },
    'Stream groups:': streamCommands,
  },
  plugins: { 'Commands:': pluginCommands },
};

export const commandNamesOf = (tool: Tool): string[] => Object.values(COMMAND_GROUPS[tool]).flatMap(Object.keys);
