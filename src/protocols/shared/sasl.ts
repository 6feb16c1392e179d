import type { Credentials } from '../../auth/authenticator.ts';
import type { Mechanism, Settings } from '../../core/broker/settings.ts';
import type { Peer } from '../../core/session/peer.ts';
import { syntaxError } from '../../message/errors.ts';
import { stringOf } from '../../message/field.ts';
import { Reader } from '../../message/reader.ts';
import { readTableEntries } from '../../message/table.ts';
import { certifiedLogin } from './login.ts';

type Read = (response: Buffer) => Credentials | undefined;

const plain: Read = (response) => {
  const [authorisationId, username, password, ...rest] = response.toString().split('\0');
  const wellFormed = authorisationId === '' && username !== undefined && password !== undefined && rest.length === 0;
  return wellFormed ? { username, password } : undefined;
};

const amqplain: Read = (response) => {
  const table = readTableEntries(new Reader(response));
  const [username, password] = [stringOf(table.get('LOGIN')), stringOf(table.get('PASSWORD'))];
  return username === undefined || password === undefined ? undefined : { username, password };
};

/** The SASL mechanisms that one peer is offered. */
export class Sasl {
  private readonly readers = new Map<string, Read>();

  constructor(peer: Peer, settings: Settings) {
    const { mechanisms, anonymousLogin } = settings;
    const certified = certifiedLogin({ settings }, peer);
    const possible: Record<Mechanism, Read | undefined> = {
      PLAIN: plain,
      AMQPLAIN: amqplain,
      ANONYMOUS: anonymousLogin && (() => anonymousLogin),
      EXTERNAL: certified && (() => certified),
    };
    for (const mechanism of mechanisms) {
      const read = possible[mechanism];
      if (read) this.readers.set(mechanism, read);
    }
  }

  get offered(): string[] {
    return [...this.readers.keys()];
  }

  /** The errors never quote the response, because it holds a password. */
  credentialsFrom(mechanism: string, response: Buffer): Credentials {
    const read = this.readers.get(mechanism);
    if (!read) throw syntaxError(`unknown authentication mechanism '${mechanism}'`);
    const credentials = read(response);
    if (!credentials) throw syntaxError(`malformed ${mechanism} response`);
    return credentials;
  }
}
