import type { MqttSettings } from '../../protocols/mqtt/settings.ts';
import { type Layers, withoutUndefined } from './layers.ts';
import { flag, integer, limit, mapped, name, oneOf } from './values.ts';

const MAX_PACKET_BYTES = 268_435_455;
/** No protocol's connection accepts more than this before its login. */
const MAX_CONNECT_BYTES = 128_000;

const STORE_RETAINS = mapped({
  rabbit_mqtt_retained_msg_store_dets: true,
  rabbit_mqtt_retained_msg_store_ets: true,
  rabbit_mqtt_retained_msg_store_noop: false,
});

export function mqttSettingsOf(layers: Layers): Partial<MqttSettings> {
  const interceptor = 'mqtt.message_interceptors.incoming.set_client_id_annotation.enabled';
  return withoutUndefined<MqttSettings>({
    allowsAnonymous: layers.get('mqtt.allow_anonymous', flag),
    logsInByCertificate: layers.get('mqtt.ssl_cert_login', flag),
    clientIdFrom: layers.get(
      'mqtt.ssl_cert_client_id_from',
      mapped({ distinguished_name: 'subject', common_name: 'commonName' } as const),
    ),
    ignoresColonsInUsername: layers.get('mqtt.ignore_colons_in_username', flag),
    disconnectsIfUnauthorized: layers.get('mqtt.disconnect_on_unauthorized', flag),
    loginTimeoutMs: layers.get('mqtt.login_timeout', integer(1)),
    vhost: layers.get('mqtt.vhost', name),
    exchange: layers.get('mqtt.exchange', name),
    maxSessionExpirySeconds: layers.get('mqtt.max_session_expiry_interval_seconds', limit),
    durableQueueType: layers.get('mqtt.durable_queue_type', oneOf(['classic', 'quorum'])),
    prefetch: layers.get('mqtt.prefetch', integer(0, 65_535)),
    maxQos0Backlog: layers.get('mqtt.mailbox_soft_limit', integer(0)),
    maxConnectBytes: layers.get('mqtt.max_packet_size_unauthenticated', integer(1, MAX_CONNECT_BYTES)),
    maxPacketBytes: layers.get('mqtt.max_packet_size_authenticated', integer(1, MAX_PACKET_BYTES)),
    topicAliasMaximum: layers.get('mqtt.topic_alias_maximum', integer(0, 65_535)),
    retains: layers.get('mqtt.retained_message_store', STORE_RETAINS),
    hasSparkplug: layers.get('mqtt.sparkplug', flag),
    addsClientIdHeader: layers.get(interceptor, flag),
  });
}
