import { PROPERTIES, type Properties } from '../../message/generated/properties.ts';

/** The header that each property travels in. STOMP has its own `message-id`, and nothing for the cluster id. */
const HEADERS: Record<keyof Properties, string | undefined> = {
  contentType: 'content-type',
  contentEncoding: 'content-encoding',
  headers: undefined,
  deliveryMode: 'persistent',
  priority: 'priority',
  correlationId: 'correlation-id',
  replyTo: 'reply-to',
  expiration: 'expiration',
  messageId: 'amqp-message-id',
  timestamp: 'timestamp',
  type: 'type',
  userId: 'user-id',
  appId: 'app-id',
  clusterId: undefined,
};

/** In wire order. */
export const PROPERTY_HEADERS = PROPERTIES.map(({ name, type, flag }) => ({ type, flag, header: HEADERS[name] ?? '' }));

export const PERSISTENT_MODE = 2;
