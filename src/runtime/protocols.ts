// The protocols that are off until they are asked for, with RabbitMQ's names and ports.

export const OPTIONAL_PROTOCOLS = {
  mqtt: { label: 'MQTT', adapter: 'mqtt', keys: 'mqtt', option: 'mqttPort', port: 1883 },
  stomp: { label: 'STOMP', adapter: 'stomp', keys: 'stomp', option: 'stompPort', port: 61613 },
  'web-mqtt': {
    label: 'Web MQTT',
    adapter: 'mqtt',
    keys: 'web_mqtt',
    option: 'webMqttPort',
    port: 15675,
  },
  'web-stomp': {
    label: 'Web STOMP',
    adapter: 'stomp',
    keys: 'web_stomp',
    option: 'webStompPort',
    port: 15674,
  },
} as const;

export type OptionalProtocol = keyof typeof OPTIONAL_PROTOCOLS;
export type AdapterName = (typeof OPTIONAL_PROTOCOLS)[OptionalProtocol]['adapter'];

export const OPTIONAL_PROTOCOL_NAMES = Object.keys(OPTIONAL_PROTOCOLS) as OptionalProtocol[];

export const isOptional = (protocol: string): protocol is OptionalProtocol =>
  Object.hasOwn(OPTIONAL_PROTOCOLS, protocol);

export const isOverWebSocket = (protocol: string): boolean => protocol.startsWith('web-');

export const pluginOf = (protocol: OptionalProtocol): string => `rabbitmq_${OPTIONAL_PROTOCOLS[protocol].keys}`;

/** The configuration key that switches the protocol on or off, as enabling its plugin does. */
export const switchOf = (protocol: OptionalProtocol): string => `leveret.${OPTIONAL_PROTOCOLS[protocol].keys}`;
