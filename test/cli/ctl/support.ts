import { expect, vi } from 'vitest';
import { runAdmin } from '../../../src/cli/ctl/admin/program.ts';
import { writeNodeFile } from '../../../src/cli/ctl/node-file.ts';
import { runTool } from '../../../src/cli/ctl/program.ts';
import type { Tool } from '../../../src/cli/ctl/tools.ts';
import type { LaunchOptions } from '../../../src/server/launch.ts';
import { apiStage } from '../../management/api.ts';
import { scratchFolder } from '../../support/stage.ts';

/** A string is split into arguments at its spaces. */
export async function ctl(line: string | string[], tool: Tool | 'admin' = 'ctl') {
  const [log, error] = [vi.spyOn(console, 'log'), vi.spyOn(console, 'error')];
  for (const spy of [log, error]) spy.mockClear().mockImplementation(() => {});
  const args = typeof line === 'string' ? line.split(' ') : line;
  const code = await (tool === 'admin' ? runAdmin(args) : runTool(tool, args));
  return { code, lines: log.mock.calls.flat(), errors: error.mock.calls.flat().join('\n') };
}

export async function must(...lines: string[]): Promise<void> {
  for (const line of lines) expect(await ctl(line), line).toMatchObject({ code: 0, errors: '' });
}

/** A broker that `ctl` cannot find until `announce` writes its node file. */
export async function hiddenStage(options: LaunchOptions = {}) {
  const token = 'the-token';
  const api = await apiStage({ ...options, http: { token } });
  vi.stubEnv('LEVERET_RUN_DIR', scratchFolder());
  for (const name of ['RABBITMQ_NODENAME', 'LEVERET_HTTP_URL']) vi.stubEnv(name, undefined);
  const fields = { node: 'rabbit@here', url: api.httpUrl as string, token, certificate: undefined };
  return Object.assign(api, { announce: () => writeNodeFile(fields, process.env) });
}

export async function ctlStage(options: LaunchOptions = {}) {
  const api = await hiddenStage(options);
  await api.announce();
  return api;
}
