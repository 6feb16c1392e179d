import type { Scenario } from '../scenarios/harness/scenario.ts';
import { conversionScenarios } from './amqp10/conversion-scenarios.ts';
import { linkScenarios } from './amqp10/link-scenarios.ts';
import { managementScenarios } from './amqp10/management-scenarios.ts';
import { receivingScenarios } from './amqp10/receiving-scenarios.ts';
import { withOthers } from './amqp10/with-others.ts';
import { connecting as mqttConnecting } from './mqtt/connecting.ts';
import { messages as mqttMessages } from './mqtt/messages.ts';
import { sessions as mqttSessions } from './mqtt/sessions.ts';
import { withAmqp as mqttWithAmqp } from './mqtt/with-amqp.ts';
import { withStomp as mqttWithStomp } from './mqtt/with-stomp.ts';
import { stompAlone } from './stomp/alone.ts';
import { stompWithAmqp } from './stomp/with-amqp.ts';

/** The scenarios of protocols other than AMQP 0-9-1, by the name of their file in scenarios/recordings/. */
export const protocolTopics: Record<string, Scenario[]> = {
  'mqtt-connecting': mqttConnecting,
  'mqtt-sessions': mqttSessions,
  'mqtt-messages': mqttMessages,
  'mqtt-with-amqp': mqttWithAmqp,
  'mqtt-with-stomp': mqttWithStomp,
  stomp: stompAlone,
  'stomp-with-amqp': stompWithAmqp,
  'amqp10-links': linkScenarios,
  'amqp10-receiving': receivingScenarios,
  'amqp10-conversions': conversionScenarios,
  'amqp10-management': managementScenarios,
  'amqp10-with-mqtt-and-stomp': withOthers,
};
