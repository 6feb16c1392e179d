import type { IncomingMessage } from 'node:http';
import { BlockList, isIPv6 } from 'node:net';
import { isLoopback } from './listening.ts';

/** Where a client connects from, as far as the broker can tell. With neither flag set, it may be anywhere. */
export interface Origin {
  readonly isLoopback: boolean;
  /** True for an address that the internet does not route, such as another container's. */
  readonly isPrivate?: boolean;
}

export const ANYWHERE: Origin = { isLoopback: false, isPrivate: false };

/** With this client property, an AMQP 0-9-1 client says that it acts for someone who may be anywhere. */
export const FORWARDED_PROPERTY = 'leveret_forwarded';

const PRIVATE_NETWORKS = new BlockList();
PRIVATE_NETWORKS.addSubnet('10.0.0.0', 8);
PRIVATE_NETWORKS.addSubnet('172.16.0.0', 12);
PRIVATE_NETWORKS.addSubnet('192.168.0.0', 16);
PRIVATE_NETWORKS.addSubnet('169.254.0.0', 16);
PRIVATE_NETWORKS.addSubnet('fc00::', 7, 'ipv6');
PRIVATE_NETWORKS.addSubnet('fe80::', 10, 'ipv6');

const PROXY_HEADER = /forwarded|(real|client|connecting)-?ip|^(via|cdn-loop|x-envoy-external-address)$/;
/** Node drops a request's headers beyond the first 1,000, so a client could push out the one that a proxy adds. */
const MAX_HEADERS = 500;

export function originOfAddress(address: string): Origin {
  return {
    isLoopback: isLoopback(address),
    isPrivate: PRIVATE_NETWORKS.check(address, isIPv6(address) ? 'ipv6' : 'ipv4'),
  };
}

/** A proxied request may come from anywhere, and the address in its headers is not trusted. */
export function originOfRequest({ headers, rawHeaders, socket }: IncomingMessage): Origin {
  const headerCount = rawHeaders.length / 2;
  const mayBeProxied = headerCount > MAX_HEADERS || Object.keys(headers).some((name) => PROXY_HEADER.test(name));
  return mayBeProxied ? ANYWHERE : originOfAddress(socket.remoteAddress ?? '');
}

/** Whether the client is on this machine or on a private network. */
export function isNearby({ isLoopback, isPrivate = false }: Origin): boolean {
  return isLoopback || isPrivate;
}
