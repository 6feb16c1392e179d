import type { IncomingMessage } from 'node:http';
import { authorityOf } from '../runtime/addresses.ts';
import type { AuditEntry } from '../runtime/audit.ts';

const MAX_FORWARDED_CHARS = 256;
const CLIENT_HEADER = 'x-leveret-client';

export type ClientAddress = Pick<AuditEntry, 'peer' | 'forwardedFor'>;

/** A node that forwards a request says who sent it. */
export function clientAddressOf({ socket, headers }: IncomingMessage, isFromNode: boolean): ClientAddress {
  const told = isFromNode ? headers[CLIENT_HEADER] : undefined;
  if (typeof told === 'string') return JSON.parse(decodeURIComponent(told));
  return {
    peer: authorityOf(socket.remoteAddress ?? '', socket.remotePort ?? 0),
    forwardedFor: (headers.forwarded ?? headers['x-forwarded-for'])?.toString().slice(0, MAX_FORWARDED_CHARS),
  };
}

export function clientHeaderOf(client: ClientAddress): Record<string, string> {
  return { [CLIENT_HEADER]: encodeURIComponent(JSON.stringify(client)) };
}
