import { type Credentials, GUEST } from '../broker/users.ts';
import { unintelligible } from '../codec/errors.ts';
import { stringOf } from '../codec/field.ts';
import { Reader } from '../codec/reader.ts';
import { readTableEntries } from '../codec/table.ts';

function plain(response: Buffer): Credentials | undefined {
  const [authorisationId, username, password, ...rest] = response.toString().split('\0');
  const wellFormed = authorisationId === '' && username !== undefined && password !== undefined && rest.length === 0;
  return wellFormed ? { username, password } : undefined;
}

function amqplain(response: Buffer): Credentials | undefined {
  const table = readTableEntries(new Reader(response));
  const [username, password] = [stringOf(table.get('LOGIN')), stringOf(table.get('PASSWORD'))];
  return username === undefined || password === undefined ? undefined : { username, password };
}

const READERS = new Map([
  ['PLAIN', plain],
  ['AMQPLAIN', amqplain],
  ['ANONYMOUS', () => GUEST],
]);

export const MECHANISMS: string = [...READERS.keys()].join(' ');

/** No error of this quotes the response, which holds a password. */
export function credentialsFrom(mechanism: string, response: Buffer): Credentials {
  const read = READERS.get(mechanism);
  if (!read) throw unintelligible(`unknown authentication mechanism '${mechanism}'`);
  const credentials = read(response);
  if (!credentials) throw unintelligible(`malformed ${mechanism} response`);
  return credentials;
}
