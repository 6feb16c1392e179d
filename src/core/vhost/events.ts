export const EVENT_EXCHANGE = 'amq.rabbitmq.event';

/** Takes the events for `amq.rabbitmq.event`. A broker has it only if that exchange is switched on. */
export interface Events {
  /** The vhost that has the exchange. */
  readonly vhost: string;
  /** `name` is the routing key, such as `queue.created`, and `fields` become the headers. */
  emit(name: string, fields: object): void;
  /** The events that `act` causes before it returns are that user's. */
  actingAs<Result>(user: string, act: () => Result): Result;
}

export function actingAs<Result>(events: Events | undefined, user: string, act: () => Result): Result {
  return events ? events.actingAs(user, act) : act();
}
