// RabbitMQ's password hashes: Base64 of a 4-byte salt followed by the digest of that salt and the password.
import { createHash, randomBytes, timingSafeEqual } from 'node:crypto';

export const HASHING_ALGORITHMS = ['sha256', 'sha512', 'md5'] as const;
export type HashingAlgorithm = (typeof HASHING_ALGORITHMS)[number];
/** The prefix of RabbitMQ's names for the hashing algorithms. */
export const HASHING_PREFIX = 'rabbit_password_hashing_';

const SALT_BYTES = 4;

export interface Password {
  readonly algorithm: HashingAlgorithm;
  /** Empty for a user who cannot log in with a password. */
  readonly hash: string;
}

export const NO_PASSWORD: Password = { algorithm: 'sha256', hash: '' };

function salted(salt: Buffer, text: string, algorithm: HashingAlgorithm): Buffer {
  return Buffer.concat([salt, createHash(algorithm).update(salt).update(text).digest()]);
}

export function hashPassword(text: string, algorithm: HashingAlgorithm): Password {
  return { algorithm, hash: salted(randomBytes(SALT_BYTES), text, algorithm).toString('base64') };
}

/** Compares in constant time. As in RabbitMQ, an empty password never matches. */
export function isPassword(text: string, { algorithm, hash }: Password): boolean {
  const stored = Buffer.from(hash, 'base64');
  const offered = salted(stored.subarray(0, SALT_BYTES), text, algorithm);
  return offered.length === stored.length && timingSafeEqual(offered, stored) && text !== '';
}
