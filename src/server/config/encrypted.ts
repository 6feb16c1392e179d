// Decrypts what `rabbitmqctl encrypt_conf_value` and `rabbitmqctl encode` print.
import { createDecipheriv, getCipherInfo, getHashes, pbkdf2Sync } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import { errorText } from '../../runtime/startup-error.ts';
import { integer, type Parse, secret, text } from './values.ts';

export const ENCRYPTED = 'encrypted:';

const SALT_BYTES = 16;
const MAX_ITERATIONS = 10_000_000;
/** Erlang's external term format: its first byte, and for each tag of a text, how many bytes give its length. */
const TERM_FORMAT = 131;
const LENGTH_BYTES: Record<number, number> = { 107: 2, 109: 4, 118: 2, 119: 1 };

/** Looks up a key under `config_entry_decoder`. */
type DecoderSetting = <Value>(name: string, parse: Parse<Value>) => Value | undefined;

export function decrypt(value: string, get: DecoderSetting): string {
  const passphrase = get('passphrase', secret) ?? get('passphrase_file', firstLineOf);
  if (passphrase === undefined) {
    throw new InvalidInput('is encrypted, and advanced.config has no config_entry_decoder with a passphrase');
  }
  const cipher = (get('cipher', text) ?? 'aes_128_cbc').replaceAll('_', '-').replace('cfb128', 'cfb');
  const hash = (get('hash', text) ?? 'sha256').replace('_', '-').replace(/^sha$/, 'sha1');
  const iterations = get('iterations', integer(1, MAX_ITERATIONS)) ?? 1;
  const info = getCipherInfo(cipher);
  if (!info || !getHashes().includes(hash)) {
    throw new InvalidInput(`is encrypted with ${cipher} and ${hash}, which Node lacks. Use aes_256_cbc and sha512`);
  }
  const bytes = Buffer.from(value.slice(ENCRYPTED.length), 'base64');
  const bodyAt = SALT_BYTES + (info.ivLength ?? 0);
  try {
    const key = pbkdf2Sync(passphrase, bytes.subarray(0, SALT_BYTES), iterations, info.keyLength, hash);
    const decipher = createDecipheriv(cipher, key, bytes.subarray(SALT_BYTES, bodyAt)).setAutoPadding(false);
    const padded = Buffer.concat([decipher.update(bytes.subarray(bodyAt)), decipher.final()]);
    return textIn(padded.subarray(0, -padded.readUInt8(padded.length - 1)));
  } catch {
    throw new InvalidInput('does not decrypt to a text. Check the passphrase, cipher, hash and iterations');
  }
}

function textIn(term: Buffer): string {
  const lengthBytes = LENGTH_BYTES[term.readUInt8(1)] ?? 0;
  const content = term.subarray(2 + lengthBytes);
  if (term[0] !== TERM_FORMAT || term.readUIntBE(2, lengthBytes) !== content.length) throw new Error('not a text');
  return content.toString();
}

function firstLineOf(path: string): string {
  try {
    return readFileSync(path, 'utf8').split(/[\r\n]/)[0] as string;
  } catch (error) {
    throw new InvalidInput(`cannot be read (${errorText(error)})`);
  }
}
