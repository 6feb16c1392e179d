import { unpooledCopyOf } from '../../message/bytes.ts';
import { isValidString } from '../../message/mqtt-properties.ts';
import { fitsShortString, MAX_SHORTSTR_BYTES } from '../../message/text.ts';
import { MqttError, Reason } from './codec/reasons.ts';

const MAX_CACHED = 16_384;

/** Sparkplug's first level has a dot, as in `spBv1.0`, which must not become a level of its own. */
const SPARKPLUG_TOPIC = /^(sp[AB]v\d+)\.(\d+\/)/;
const SPARKPLUG_KEY = /^(sp[AB]v\d+)___(\d+\/)/;

/** Maps topics to routing keys and back, as RabbitMQ does: `/` is `.`, and `+` is `*`. */
export class Topics {
  private readonly keys = new Map<string, string>();
  private readonly encodedTopics = new Map<string, Buffer>();

  constructor(private readonly hasSparkplug: boolean) {}

  keyOf(topic: string): string {
    const escaped = this.hasSparkplug ? topic.replace(SPARKPLUG_TOPIC, '$1___$2') : topic;
    return escaped.replaceAll('/', '.').replaceAll('+', '*');
  }

  topicOf(routingKey: string): string {
    const topic = routingKey.replaceAll('*', '+').replaceAll('.', '/');
    return this.hasSparkplug ? topic.replace(SPARKPLUG_KEY, '$1.$2') : topic;
  }

  /** As `keyOf`, for the topic of a message. Throws if that is invalid. */
  routingKeyOf(topic: string): string {
    return this.keys.get(topic) ?? remember(this.keys, topic, this.checkedKeyOf(topic, Reason.topicNameInvalid));
  }

  /** As `keyOf`, for a subscription's filter. Throws if that is invalid. */
  bindingKeyOf(filter: string): string {
    return this.checkedKeyOf(filter, Reason.topicFilterInvalid);
  }

  /** As `topicOf`. What an AMQP publisher's key has that a topic may not have becomes U+FFFD. */
  encodedTopicOf(routingKey: string): Buffer {
    return (
      this.encodedTopics.get(routingKey) ??
      remember(
        this.encodedTopics,
        routingKey,
        unpooledCopyOf(Buffer.from(this.topicOf(routingKey).replaceAll('\0', '\ufffd'))),
      )
    );
  }

  private checkedKeyOf(topic: string, reason: Reason): string {
    if (topic === '' || !isValidString(topic))
      throw new MqttError(reason, 'a topic is empty, is not UTF-8, or has a null');
    const key = this.keyOf(topic);
    if (!fitsShortString(key)) throw new MqttError(reason, `a topic is longer than ${MAX_SHORTSTR_BYTES} bytes`);
    return key;
  }
}

function remember<Value>(cache: Map<string, Value>, key: string, value: Value): Value {
  if (cache.size >= MAX_CACHED) cache.clear();
  cache.set(key, value);
  return value;
}
