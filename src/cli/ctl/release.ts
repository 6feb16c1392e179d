// For the commands that need no broker. The configuration's code is loaded only when one of these is called.
import type { HashingAlgorithm } from '../../auth/passwords.ts';

export async function readRelease(): Promise<string> {
  return (await import('../config/configuration.ts')).configuredRelease(process.env);
}

/** A hash that names no algorithm is read with the configured one, so it must be made with that. */
export async function readPasswordHashing(): Promise<HashingAlgorithm> {
  const { options } = await (await import('../config/configuration.ts')).loadConfiguration({}, process.env);
  return options.settings?.passwordHashing ?? 'sha256';
}
