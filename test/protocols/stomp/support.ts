import { onTestFinished } from 'vitest';
import { StompClient } from '../../../compat/protocols/stomp/client.ts';
import type { Headers } from '../../../compat/protocols/stomp/wire.ts';
import type { LaunchOptions } from '../../../src/server/launch.ts';
import { operatedStage, PASSWORD } from '../../support/operated.ts';

export const Q = { destination: '/queue/q' };
export const as = (login: string) => ({ login, passcode: PASSWORD });

export function dial(port: number | undefined): StompClient {
  const client = StompClient.dial(port);
  onTestFinished(() => void client.socket.destroy());
  return client;
}

export function withStomp<Stage extends Awaited<ReturnType<typeof operatedStage>>>(broker: Stage) {
  const port = () => broker.listeners.all.find(({ protocol }) => protocol === 'stomp')?.port;
  return Object.assign(broker, {
    dial: () => dial(port()),
    stomp: (headers?: Headers) => dial(port()).connect(headers),
    depth: (queue: string) => broker.core.vhost('/').queues.get(queue)?.readyCount,
  });
}

export const stompStage = async (options: LaunchOptions = {}) =>
  withStomp(await operatedStage({ stompPort: 0, ...options }));
