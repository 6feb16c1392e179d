export type Right = 'configure' | 'write' | 'read';
export type Kind = 'queue' | 'exchange';

/** What someone may do in a vhost. Each check throws `ACCESS_REFUSED`. */
export interface Guard {
  check(right: Right, kind: Kind, name: string): void;
  checkTopic(right: 'write' | 'read', exchange: string, routingKey: string): void;
}

/** How error texts name a queue or an exchange. */
export function subjectOf(kind: Kind, name: string, vhost: string): string {
  return `${kind} '${name}' in vhost '${vhost}'`;
}
