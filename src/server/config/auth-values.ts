// What the readers of the login back ends' keys share.
import type { ClientTlsSettings, NamedFile } from '../../auth/backends/settings.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import type { Entry, Layers } from './layers.ts';
import { flag, integer, mapped, oneOf, type Parse, secret, text } from './values.ts';

export function unsupported({ place, key }: Entry, advice: string): InvalidInput {
  return new InvalidInput(
    `${place}: Leveret does not support ${key}, and will not start with less protection than it asks for. ${advice}`,
  );
}

/** The error does not quote the URL, because it may hold a password. */
function url(...schemes: string[]): Parse<string> {
  return (given) => {
    if (URL.canParse(given) && schemes.includes(new URL(given).protocol.slice(0, -1))) return given;
    throw new InvalidInput(`must be a URL that begins with ${schemes.map((scheme) => `${scheme}://`).join(' or ')}`);
  };
}

/** Reads a URL. One with a password or a query is then hidden wherever settings are shown. */
export function urlAt(layers: Layers, keys: string | string[], ...schemes: string[]): string | undefined {
  const given = layers.get(keys, url(...schemes));
  return given !== undefined && /[@?]/.test(given) ? layers.get(keys, secret) : given;
}

export function fileAt(layers: Layers, key: string): NamedFile | undefined {
  const path = layers.get(key, text);
  return path === undefined ? undefined : { path, setting: `${layers.latestOf([key])?.place}: ${key}` };
}

/** The keys that `auth_oauth2.https` and `auth_http.ssl_options` both have. */
export function clientTlsOf(layers: Layers, prefix: string): ClientTlsSettings {
  const revocation = `${prefix}.crl_check`;
  if (layers.get(revocation, (given) => given !== 'false')) {
    throw unsupported(layers.latestOf([revocation]) as Entry, 'Remove it: there are no revocation lists');
  }
  // With either value the host's name is checked, and only a server can ask for a certificate.
  layers.get(`${prefix}.hostname_verification`, oneOf(['wildcard', 'none']));
  layers.get(`${prefix}.fail_if_no_peer_cert`, flag);
  const verify = mapped({ verify_peer: true, verify_none: false });
  return {
    verifies: layers.get([`${prefix}.verify`, `${prefix}.peer_verification`], verify) ?? true,
    authorities: fileAt(layers, `${prefix}.cacertfile`),
    maxIntermediates: layers.get(`${prefix}.depth`, integer(0, 255)),
  };
}

/** Any key of a back end in use might guard access, so one that nothing has read stops the start. */
export function checkAllRead(layers: Layers, prefix: string, meaningless: RegExp): void {
  const entry = layers.unused.find(({ key }) => key.startsWith(`${prefix}.`) && !meaningless.test(key));
  if (entry)
    throw unsupported(entry, 'Check its spelling, or remove it: docs/logins.md and docs/oauth2.md list the keys');
}
