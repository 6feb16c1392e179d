import { InProcessMessaging } from './embedded/messaging.ts';
import { withReplyCodes } from './embedded/reply-codes.ts';
import { streamsOf } from './embedded/streams.ts';
import type { Launched } from './launch.ts';
import type { RunningBroker } from './options.ts';

/** Jest's sandbox may lack `Symbol.asyncDispose`. The fallback is the symbol that Node 20 uses for it. */
const ASYNC_DISPOSE: typeof Symbol.asyncDispose = Symbol.asyncDispose ?? Symbol.for('nodejs.asyncDispose');

/** The public API of a launched broker. */
export function runningBrokerOf(launched: Launched): RunningBroker {
  const { url, port, httpUrl, mqttUrl, mqttPort, stompUrl, stompPort, webMqttUrl, webStompUrl, close, broker } =
    launched;
  const { publish, consume } = new InProcessMessaging(broker);
  return {
    url,
    port,
    httpUrl,
    mqttUrl,
    mqttPort,
    stompUrl,
    stompPort,
    webMqttUrl,
    webStompUrl,
    close,
    ...withReplyCodes({ publish }),
    consume,
    streams: withReplyCodes(streamsOf(broker)),
    [ASYNC_DISPOSE]: close,
  } as RunningBroker;
}
