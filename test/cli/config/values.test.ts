import { join } from 'node:path';
import { expect, test } from 'vitest';
import { loadConfiguration } from '../../../src/cli/config/configuration.ts';
import { configuredStage, fileWith, folderWith, SAVED_FORMS } from '../../support/operated.ts';

const ENV = { WORD: 'fern', TRICKY: '$(WORD)#' };

async function passwordIn(conf: string | Buffer, files: Record<string, string | Buffer> = {}) {
  const config = join(folderWith({ 'rabbitmq.conf': conf, ...files }), 'rabbitmq.conf');
  return (await loadConfiguration({ config }, ENV)).options.defaultUser?.password;
}

test('a password that is read from a file logs in, and the text that names the file does not', async () => {
  const reference = `$(<${fileWith('secret', 'moss\n')})`;
  const broker = await configuredStage(`default_user = ada\ndefault_pass = ${reference}`);

  await expect(broker.logIn('ada', { password: 'moss' })).resolves.toBeDefined();
  await expect(broker.logIn('ada', { password: reference })).rejects.toThrow('403');
});

test.each([
  ['$(<secret)', 'a $(WORD) # b'],
  ['$(< secret )  # beside this file', 'a $(WORD) # b'],
  ['$( WORD )', 'fern'],
  ['$(WORD)-$(WORD)', 'fern-fern'],
  ['$(TRICKY)', '$(WORD)#'],
  ['$(cluster_name)!\ncluster_name = $(WORD)', 'fern!'],
  ["'''one # line'''  # a comment", 'one # line'],
  ["'''\nfirst\n\n# it's no comment\nheartbeat = 1\n'''\nchannel_max = 1", "first\n\n# it's no comment\nheartbeat = 1"],
  ["it's", "it's"],
  ["''quoted' # the first quote is kept", "'quoted"],
  ['a$b(c)', 'a$b(c)'],
])('the value %j is %j', async (written, value) => {
  expect(await passwordIn(`default_pass = ${written}`, { secret: 'a $(WORD) # b\n' })).toBe(value);
});

test.each([
  ['"sesame"', '"sesame"', ['the double quotes are part of the value']],
  ['open#sesame', 'open', ['the # starts a comment']],
  ['open #sesame', 'open', []],
  [`'"open#sesame"'`, '"open#sesame"', []],
])('the value %j is %j, with the notes %j', async (written, value, causes) => {
  const config = fileWith('rabbitmq.conf', `default_pass = ${written}`);

  const { options, notes } = await loadConfiguration({ config }, {});

  expect(options.defaultUser?.password).toBe(value);
  expect(notes).toEqual(causes.map((cause) => expect.stringContaining(`:1: in default_pass, ${cause}`)));
  expect(notes.join()).not.toContain('sesame');
});

test('a reference to a key means the value that wins, in whichever file', async () => {
  const conf = 'cluster_name = early\ndefault_pass = $(cluster_name)';

  expect(await passwordIn(conf, { 'conf.d/late.conf': 'cluster_name = late' })).toBe('late');
});

test.each(SAVED_FORMS)('a secret, and a value of several lines, saved with %s mean the same', async (_, save) => {
  expect(await passwordIn('default_pass = $(<secret)', { secret: save('mösse\n  \n') })).toBe('mösse');
  expect(await passwordIn(save("default_pass = '''\na\nb\n'''\n"))).toBe('a\nb');
});

test.each([
  ['$(<absent)', /:1: the value cannot be taken from its file: .*absent does not exist/],
  ['$(<empty)', /:1: default_pass must not be empty/],
  ['$(<spaced)', /:1: .*spaced has a space or a tab after the value/],
  ['"$(<empty)"', /:1: \$\(<FILE\) must be the whole value of default_pass, without double quotes/],
  ['$(default_pass)', /:1: the value of default_pass refers to itself/],
  ['open$(sesame)', /:1: the \$\(…\) in default_pass names neither a setting nor an environment variable/],
  ['$(constructor)', /names neither/],
  ["'sesame", /:1: the value opens a quote/],
  ["'''sesame\nheartbeat = 1", /:1: the value opens a quote/],
  ["'''\nsesame\n'''\nheartbeat = soon", /:4: heartbeat must be/],
])('the value %j stops the start, and is not shown', async (written, cause) => {
  const error = await passwordIn(`default_pass = ${written}`, { empty: '\n', spaced: 'sesame \r\n' }).catch(String);

  expect(error).toMatch(cause);
  expect(error).not.toContain('sesame');
});
