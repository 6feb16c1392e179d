// How sentences name where a message was sent.

export const exchangeNamed = (name: string): string => (name === '' ? 'the default exchange' : `exchange '${name}'`);

export const addressOf = ({ exchange, routingKey }: { exchange: string; routingKey: string }): string =>
  `${exchangeNamed(exchange)} with the key '${routingKey}'`;
