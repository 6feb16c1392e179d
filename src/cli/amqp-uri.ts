// Turns the URL that a command is given into what the AMQP client takes.
import { type AmqpUri, parseAmqpUri } from '../protocols/amqp091/client/uri.ts';
import { InvalidInput } from '../runtime/invalid-input.ts';
import { chosenVhost, isAmqpUrl, parseBrokerUrl } from './broker-options.ts';

/** Of an HTTP URL, only the login is of use. The query is ignored, and errors name the broker by its host and port. */
export function amqpUriOf({ protocol, username, password, host }: URL, vhost = '/'): AmqpUri {
  const scheme = protocol.replace('http', 'amqp');
  const login = password ? `${username}:${password}` : username;
  try {
    return { ...parseAmqpUri(`${scheme}//${login}@${host}/${encodeURIComponent(vhost)}`), shown: host };
  } catch (error) {
    throw new InvalidInput(`the URL cannot be used: ${(error as Error).message}`);
  }
}

/** For a command that cannot go through an HTTP port. */
export function directUriOf(address: string): AmqpUri {
  const url = parseBrokerUrl(address);
  if (!url || !isAmqpUrl(url)) throw new InvalidInput('the URL must be like amqp://user:password@host:port/vhost');
  return amqpUriOf(url, chosenVhost({ url: address }));
}
