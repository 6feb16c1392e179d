import { on } from 'node:events';
import { readdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { CLI, runNode } from '../../support/process.ts';
import { scratchFolder } from '../../support/stage.ts';

// Windows has no modes, and lets few users make links.
test.skipIf(process.platform === 'win32')(
  "linked under RabbitMQ's names, it starts a broker and manages it by a token that only its owner can read",
  async () => {
    const folder = scratchFolder();
    const runDir = join(folder, 'run');
    const runAs = (name: string, ...args: string[]) => {
      symlinkSync(CLI, join(folder, name));
      return runNode([join(folder, name), ...args], folder, { LEVERET_RUN_DIR: runDir });
    };
    const server = runAs('rabbitmq-server', '--memory', '--port', '0', '--http-port', '0');
    const plugins = runAs('rabbitmq-plugins', 'enable', 'rabbitmq_management');
    // The text that Testcontainers waits for.
    for await (const [line] of on(server.output, 'line')) if (line.includes('Server startup complete;')) break;

    const [file = ''] = readdirSync(runDir).map((name) => join(runDir, name));
    const { token } = JSON.parse(readFileSync(file, 'utf8'));
    expect([runDir, file].map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o600]);
    const tools = [plugins, runAs('rabbitmqctl', '-s', 'list_vhosts'), runAs('rabbitmq-diagnostics', '-q', 'ping')];
    expect(await Promise.all(tools.map(({ ended }) => ended))).toMatchObject([
      { code: 0, lines: ['rabbitmq_management is built in'] },
      { code: 0, lines: ['/'] },
      { code: 0, lines: ['Ping succeeded'] },
    ]);

    server.child.kill('SIGTERM');
    expect(JSON.stringify(await server.ended)).not.toContain(token);
    expect(readdirSync(runDir)).toEqual([]);
  },
);
