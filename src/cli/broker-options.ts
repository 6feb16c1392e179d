// The options that choose a broker and a vhost. They are defined once, so that they mean the same in every command.
import { unescape as percentDecoded } from 'node:querystring';
import { Option } from 'commander';

export const URL_FORMS = 'amqp://user:password@host:5672/vhost or http://user:password@host:15672';

export const urlOption = (defaultBroker: string): Option =>
  new Option('--url <url>', `the broker, by its amqp:// or http:// URL (default: ${defaultBroker})`);

export const vhostOption = (): Option =>
  new Option('-p, --vhost <name>', 'the vhost (default: the one in an amqp:// URL, or /)');

export const nodeOption = (flags = '--node <name>'): Option =>
  new Option(flags, 'which of several brokers on this machine');

/** Returns undefined unless the text is an AMQP or HTTP URL with a host. */
export function parseBrokerUrl(text: string): URL | undefined {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  return url && /^(amqp|http)s?:$/.test(url.protocol) && url.hostname !== '' ? url : undefined;
}

export const isAmqpUrl = (url: URL): boolean => url.protocol.startsWith('amqp');

/** Returns undefined if neither flag names a vhost. The path of an HTTP URL is the API's prefix, and not a vhost. */
export function chosenVhost(flags: { readonly vhost?: string; readonly url?: string }): string | undefined {
  const url = parseBrokerUrl(flags.url ?? '');
  return flags.vhost ?? (url && isAmqpUrl(url) ? percentDecoded(url.pathname.slice(1)) || undefined : undefined);
}
