import { expect, test } from 'vitest';
import { runLeveret } from '../support/process.ts';

async function outputOf(line: string): Promise<string> {
  const { code, lines, stderr } = await runLeveret(line.split(' ')).ended;
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  return lines.join('\n');
}

test.each(['ctl --help', 'help ctl'])('%s groups the commands and describes each', async (line) => {
  const help = await outputOf(line);

  expect(help).toMatch(/^Users and permissions:\n {2}add_user +create a user/m);
  expect(help).toMatch(/^ {2}list_queues +list a vhost's queues$/m);
  expect(help).not.toMatch(/^ {2}\w+ *$/m);
});

test.each(['ctl help set_policy', 'ctl set_policy --help'])('%s shows its arguments and flags', async (line) => {
  const help = await outputOf(line);

  expect(help).toContain('set_policy [options] <name> <pattern> <json>');
  for (const flag of ['--apply-to', '--priority', '--vhost', '--node', '--url', '--quiet'])
    expect(help).toContain(flag);
  expect(help).not.toContain('--if-empty');
});

test("a list's help names its columns", async () => {
  expect(await outputOf('ctl help list_queues')).toMatch(/Default columns: name messages\nOther columns: type/);
});

test('ctl with no command prints its help and exits 64', async () => {
  expect(await runLeveret(['ctl']).ended).toMatchObject({ code: 64, stderr: expect.stringContaining('Usage:') });
});

test("one of ctl's commands without ctl points there", async () => {
  expect(await runLeveret(['status']).ended).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("Did you mean 'leveret ctl status'?"),
  });
});
