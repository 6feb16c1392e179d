import { randomBytes } from 'node:crypto';
import type { Kind } from '../../auth/rights.ts';
import { accessRefused } from '../../message/errors.ts';

export function generatedName(prefix: string): string {
  return prefix + randomBytes(16).toString('base64url');
}

export function isReserved(name: string): boolean {
  return name.startsWith('amq.');
}

export function checkNotReserved(kind: Kind, name: string): void {
  if (isReserved(name)) throw accessRefused(`${kind} name '${name}' contains reserved prefix 'amq.*'`);
}

export function checkNotDefaultExchange(name: string): void {
  if (name === '') throw accessRefused('operation not permitted on the default exchange');
}

export function withoutLineBreaks(name: string): string {
  return name.replace(/[\r\n]/g, '');
}
