import { existsSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { loadConfiguration } from '../../../src/cli/config/configuration.ts';
import { fileWith, folderWith, SAVED_FORMS } from '../../support/operated.ts';

const read = (content, env = {}) =>
  loadConfiguration({}, { LEVERET_CONFIG_DIR: folderWith({ 'rabbitmq-env.conf': content }), ...env });

const FILE = `#!/bin/sh
# The mill's node
ulimit -n 4096
NODENAME=loom@localhost   # not the host's name
export RABBITMQ_NODE_PORT="5680"; NODE_IP_ADDRESS='127.0.0.2'
EXTRA="-rabbit heartbeat 15"
SERVER_ADDITIONAL_ERL_ARGS="+A 8 \\
  $EXTRA -rabbit cluster_name \\"mill\\""
export EXTRA
`;

test.each([['no change', (text) => text], ...SAVED_FORMS])(
  'rabbitmq-env.conf saved with %s is obeyed',
  async (_, save) => {
    const { options } = await read(save(FILE));

    expect(options).toMatchObject({
      clusterName: 'mill',
      settings: { nodeName: 'loom@localhost', heartbeatSeconds: 15 },
    });
    expect(options.listeners[0]).toMatchObject({ host: '127.0.0.2', port: 5680 });
  },
);

test('the environment wins over the file', async () => {
  expect((await read(FILE, { RABBITMQ_NODE_PORT: '5690' })).options.listeners[0]?.port).toBe(5690);
});

test('the file may name the main file, and give values to it', async () => {
  const main = fileWith('own.conf', 'heartbeat = $(BEAT)');

  expect((await read(`CONFIG_FILE='${main.slice(0, -5)}'\nBEAT=9`)).options.settings?.heartbeatSeconds).toBe(9);
});

const braced = (text: string) => `$\{${text}}`;

test.each([
  ['$HOSTNAME', hostname()],
  ['$(hostname)', hostname()],
  ['`hostname -s`', hostname().split('.')[0]],
  [`${braced('SITE')}-1`, 'mill-1'],
  [braced('UNSET:-$SITE'), 'mill'],
  [`'$SITE #'\\ "$SITE's"`, "$SITE # mill's"],
  ['a#b', 'a#b'],
  ['~/a~', '/home/ada/a~'],
  ['"~/a"', '~/a'],
])('the value %s is %s', async (written, value) => {
  expect(
    (await read(`DEFAULT_PASS=${written}`, { SITE: 'mill', HOME: '/home/ada' })).options.defaultUser?.password,
  ).toBe(value);
});

test.each([
  ['NODENAME=$(touch MARK)', 'needs a shell'],
  ['NODENAME="`touch MARK`"', 'needs a shell'],
  ['NODENAME=a touch MARK', 'expected NAME=value'],
  ['true && touch MARK', 'expected NAME=value'],
  [`: "${braced('NODE_IP_ADDRESS:=127.0.0.2')}"`, 'expected NAME=value'],
  ['. MARK', 'expected NAME=value'],
  ['NODENAME = MARK', 'no space around the ='],
  ['NODENAME="MARK', 'a quote is not closed'],
])('%s stops the start, and is not run', async (line, cause) => {
  const mark = join(folderWith({}), 'mark');

  await expect(read(`A=1\n${line.replace('MARK', mark)}`)).rejects.toThrow(new RegExp(`env.conf:2: .*${cause}`));
  expect(existsSync(mark)).toBe(false);
});

test('a value cannot grow without limit', async () => {
  await expect(read(`A=x\n${'A=$A$A\n'.repeat(60)}`)).rejects.toThrow('A is over 65536 characters');
});
