import { BrokerError } from '../../../message/errors.ts';

/** Version 5's reason codes. Earlier versions have codes only in CONNACK and SUBACK. */
export const Reason = {
  success: 0x00,
  noMatchingSubscribers: 0x10,
  noSubscriptionExisted: 0x11,
  unspecifiedError: 0x80,
  malformedPacket: 0x81,
  protocolError: 0x82,
  implementationSpecificError: 0x83,
  clientIdentifierNotValid: 0x85,
  badUserNameOrPassword: 0x86,
  notAuthorized: 0x87,
  serverUnavailable: 0x88,
  serverShuttingDown: 0x8b,
  badAuthenticationMethod: 0x8c,
  keepAliveTimeout: 0x8d,
  sessionTakenOver: 0x8e,
  topicFilterInvalid: 0x8f,
  topicNameInvalid: 0x90,
  topicAliasInvalid: 0x94,
  packetTooLarge: 0x95,
  quotaExceeded: 0x97,
  qosNotSupported: 0x9b,
  maximumConnectTime: 0xa0,
} as const;
export type Reason = (typeof Reason)[keyof typeof Reason];

export const isFailure = (code: number): boolean => code >= Reason.unspecifiedError;

const SERVER_UNAVAILABLE = 3;
const RETURN_CODES: Partial<Record<Reason, number>> = {
  [Reason.success]: 0,
  [Reason.clientIdentifierNotValid]: 2,
  [Reason.badUserNameOrPassword]: 4,
  [Reason.notAuthorized]: 5,
  [Reason.quotaExceeded]: 5,
};

/** The code in a CONNACK before version 5. */
export function returnCodeOf(reason: Reason): number {
  return RETURN_CODES[reason] ?? SERVER_UNAVAILABLE;
}

/** A request that MQTT's own rules refuse. The client hears the reason, and the log has the text. */
export class MqttError extends BrokerError {
  constructor(
    readonly reason: Reason,
    text: string,
  ) {
    super(reason === Reason.malformedPacket ? 'FRAME_ERROR' : 'NOT_ALLOWED', text);
  }
}

export const malformed = (text: string): MqttError => new MqttError(Reason.malformedPacket, text);
