import { valueWithoutSecrets } from '../../../runtime/secrets.ts';
import { type Json, path } from '../api-client.ts';
import { anyJsonArgument, type Commands, existingVhost, type Invocation, jsonArgument } from '../command.ts';
import { CommandError, ExitCode } from '../errors.ts';
import { replaceLimits } from './limits.ts';

const missing = (): CommandError => new CommandError(ExitCode.unavailable, 'Parameter does not exist');

/** RabbitMQ keeps limits and operator policies as parameters, and its API has routes of their own for them. */
async function setParameter(invocation: Invocation, component: string, name: string, text: string): Promise<void> {
  const { api } = invocation;
  const value = component === 'federation-upstream-set' ? (anyJsonArgument(text) as Json) : jsonArgument(text);
  const vhost = await existingVhost(invocation);
  if (component === 'vhost-limits') await replaceLimits(invocation, path`/vhost-limits/${vhost}`, value);
  else if (component === 'operator_policy') await api.send('PUT', path`/operator-policies/${vhost}/${name}`, value);
  else await api.send('PUT', path`/parameters/${component}/${vhost}/${name}`, { value });
}

async function clearParameter(invocation: Invocation, component: string, name: string): Promise<void> {
  const { api, vhost } = invocation;
  const parameters = await api.getIfExists<Json[]>(path`/parameters/${component}/${vhost}`);
  if (!parameters?.some((parameter) => parameter.name === name)) throw missing();
  if (component === 'vhost-limits') await replaceLimits(invocation, path`/vhost-limits/${vhost}`, {});
  else if (component === 'operator_policy') await api.send('DELETE', path`/operator-policies/${vhost}/${name}`);
  else await api.send('DELETE', path`/parameters/${component}/${vhost}/${name}`);
}

export const parameterCommands: Commands = {
  set_parameter: {
    description: 'set a runtime parameter, such as a shovel',
    usage: '<component> <name> <json>',
    run(invocation, component = '', name = '', value = '') {
      const shown = JSON.stringify(valueWithoutSecrets(anyJsonArgument(value)));
      invocation.announce(
        `Setting runtime parameter "${name}" for component "${component}" to "${shown}" in vhost "${invocation.vhost}" ...`,
      );
      return setParameter(invocation, component, name, value);
    },
  },
  clear_parameter: {
    description: 'delete a parameter',
    usage: '<component> <name>',
    run(invocation, component = '', name = '') {
      invocation.announce(
        `Clearing runtime parameter "${name}" for component "${component}" on vhost "${invocation.vhost}" ...`,
      );
      return clearParameter(invocation, component, name);
    },
  },
  list_parameters: {
    description: "list a vhost's parameters",
    async run(invocation) {
      invocation.announce(`Listing runtime parameters for vhost "${invocation.vhost}" ...`);
      const name = await existingVhost(invocation, ExitCode.data);
      const all = await invocation.api.get<Json[]>('/parameters');
      return { columns: ['component', 'name', 'value'], rows: all.filter(({ vhost }) => vhost === name) };
    },
  },
  set_global_parameter: {
    description: 'set a global parameter',
    usage: '<name> <json>',
    async run({ api, announce }, name, value = '') {
      announce(`Setting global runtime parameter "${name}" to "${value}" ...`);
      await api.send('PUT', path`/global-parameters/${name}`, { value: anyJsonArgument(value) });
    },
  },
  clear_global_parameter: {
    description: 'delete a global parameter',
    usage: '<name>',
    async run({ api, announce }, name) {
      const route = path`/global-parameters/${name}`;
      announce(`Clearing global runtime parameter "${name}" ...`);
      if (!(await api.getIfExists(route))) throw missing();
      await api.send('DELETE', route);
    },
  },
};
