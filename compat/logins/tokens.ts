// Signs tokens with Node alone, so that they owe nothing to the library that checks them.
import { createHmac, generateKeyPairSync, sign } from 'node:crypto';

export const ALL_SCOPES = ['configure', 'write', 'read'].map((right) => `rabbitmq.${right}:*/*/*`);

const encode = (json: object): string => Buffer.from(JSON.stringify(json)).toString('base64url');

export function signerOf(kid: string, alg: 'RS256' | 'ES256' = 'ES256') {
  const { publicKey, privateKey } =
    alg === 'RS256'
      ? generateKeyPairSync('rsa', { modulusLength: 2048 })
      : generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const pem = publicKey.export({ type: 'spki', format: 'pem' }).toString();
  const signatureOf = (algorithm: string, content: string): Buffer => {
    if (algorithm === 'none') return Buffer.alloc(0);
    // A careless verifier takes the public key for the shared secret.
    if (algorithm === 'HS256') return createHmac('sha256', pem).update(content).digest();
    return sign('sha256', Buffer.from(content), { key: privateKey, dsaEncoding: 'ieee-p1363' });
  };
  return {
    pem,
    jwk: { ...publicKey.export({ format: 'jwk' }), kid, alg, use: 'sig' },
    /** By default for `ann`, with every permission, for an hour. */
    token(claims: object = {}, header: { alg?: string; kid?: string | undefined } = {}): string {
      const usual = { sub: 'ann', aud: 'rabbitmq', scope: ALL_SCOPES, exp: Math.floor(Date.now() / 1000) + 3600 };
      const content = `${encode({ typ: 'JWT', alg, kid, ...header })}.${encode({ ...usual, ...claims })}`;
      return `${content}.${signatureOf(header.alg ?? alg, content).toString('base64url')}`;
    },
  };
}
