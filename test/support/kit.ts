import { onTestFinished } from 'vitest';
import { startTestBroker, type TestBrokerOptions } from '../../src/server/testing/index.ts';
import { clientFor } from './stage.ts';

/** A test broker on a manual clock, with a client. */
export async function kit(options: TestBrokerOptions = {}) {
  const broker = await startTestBroker({ clock: 'manual', ...options });
  onTestFinished(broker.close);
  const texts = async (queue: string) => (await broker.peek(queue)).map(({ text }) => text);
  return { broker, client: await clientFor(broker.url), texts };
}

export const deadLettersTo = (queue: string) => ({ deadLetterExchange: '', deadLetterRoutingKey: queue });

/** Calls a broker's HTTP API, and returns the status with any JSON. */
export function apiOf({ httpUrl }: { httpUrl: string | undefined }, login = 'guest:guest') {
  return async (method: string, path: string, body?: object) => {
    const headers = { authorization: `Basic ${btoa(login)}` };
    const response = await fetch(`${httpUrl}/api${path}`, { method, headers, body: body && JSON.stringify(body) });
    return { status: response.status, json: JSON.parse((await response.text()) || 'null') };
  };
}
