import { createPrivateKey, X509Certificate } from 'node:crypto';
import { type ConnectionOptions, checkServerIdentity, type DetailedPeerCertificate } from 'node:tls';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import { type FileContext, readKeyFile } from './files.ts';
import type { ClientTlsSettings, NamedFile } from './settings.ts';

/** Reads the files, and returns the options for Node's TLS client. */
export async function tlsOptionsOf(settings: ClientTlsSettings, context: FileContext): Promise<ConnectionOptions> {
  const { verifies, authorities, certificate, key: keyFile, passphrase, serverName, versions } = settings;
  const { maxIntermediates = Infinity } = settings;
  const readCertificates = (file: NamedFile): Promise<string | undefined> =>
    readKeyFile(file, context, 'a certificate in PEM', (text) => new X509Certificate(text) && text);
  // An empty list trusts no one, where no list would trust the system's authorities.
  const ca = authorities && ((await readCertificates(authorities)) ?? []);
  const cert = certificate && (await readCertificates(certificate));
  const keySource = keyFile ?? certificate;
  const key =
    keySource &&
    (await readKeyFile(keySource, context, 'a private key in PEM, which the password opens', (text) =>
      createPrivateKey({ key: text, passphrase: passphrase ?? '' }),
    ));
  if (cert && key && !new X509Certificate(cert).checkPrivateKey(key)) {
    throw new InvalidInput(`${keySource.setting}: the key does not belong to the certificate`);
  }
  return {
    rejectUnauthorized: verifies,
    ...(ca && { ca }),
    ...(cert && key && { cert, key: key.export({ type: 'pkcs8', format: 'pem' }) }),
    ...(serverName !== undefined && { servername: serverName }),
    minVersion: versions?.includes('TLSv1.2') === false ? 'TLSv1.3' : 'TLSv1.2',
    maxVersion: versions?.includes('TLSv1.3') === false ? 'TLSv1.2' : 'TLSv1.3',
    checkServerIdentity: (host, shown) =>
      intermediatesOf(shown as DetailedPeerCertificate) > maxIntermediates
        ? new Error(`its certificate has more than ${maxIntermediates} intermediates`)
        : checkServerIdentity(host, shown),
  };
}

function intermediatesOf(leaf: DetailedPeerCertificate): number {
  const chain = new Set([leaf]);
  for (const { issuerCertificate } of chain) if (issuerCertificate) chain.add(issuerCertificate);
  return chain.size - 2;
}
