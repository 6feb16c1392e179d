// What a change would do, as the HTTP API tells it. The console shares these types, so this file imports nothing.

/** How many there are, and the first few. */
export interface Sample<Item> {
  count: number;
  items: Item[];
}

/** A queue or an exchange. */
export interface Subject {
  kind: 'queue' | 'exchange';
  name: string;
}

/** Subjects that have something in common. */
export type Groups<Common> = Sample<Common & Sample<Subject>>;

/** What a policy applies to. */
export type Coverage = Record<'queues' | 'exchanges', Sample<Subject>>;

export interface Drop {
  name: string;
  messages: number;
  ready: number;
  /** True for a limit in bytes or a stream's age, which only reading every message would make exact. */
  estimated: boolean;
  /** Null if the queue has none, or if that exchange is missing or leads nowhere. */
  dead_letter_exchange: string | null;
}

/** The messages that new policies would cost. */
export interface PolicyLosses {
  /** The ready messages that would go at once. The queues that lose the most come first. */
  drops: Sample<Drop> & { messages: number; estimated: boolean };
  /** The queues without a consumer that would be deleted sooner than now, unless they are used. */
  expiring: Sample<{ name: string; messages: number; after_ms: number }>;
}

export interface PolicyConsequences extends PolicyLosses {
  covers: Sample<Subject>;
  /** By the policy that would apply instead. */
  stops_covering: Groups<{ policy: string | null }>;
  /** By the policy that matches too and would lose. In a `tie`, the priorities are equal and the names decide. */
  overrides: Groups<{ policy: string; tie: boolean }>;
  overridden_by: Groups<{ policy: string; tie: boolean }>;
  /** The queues that it matches, but whose type it cannot apply to because of these keys. */
  unfit: Groups<{ type: string; keys: string[] }>;
  /** The settings in force that would change, with arguments and the other level of policies counted in. */
  settings: Groups<{ key: string; before: unknown; after: unknown }>;
  /** Its keys that lose to an argument, or to the other level of policies. */
  overruled: Groups<{ key: string; value: unknown }>;
}

/** A queue that dead-letters to something, or an exchange that falls back on it. */
export interface Dependent extends Subject {
  /** Its dead-letter or alternate exchange. */
  exchange: string;
  /** The policy that sets this. Null for an argument. */
  policy: string | null;
}

export interface MessageCounts {
  ready: number;
  unacked: number;
  /** In a delayed exchange, or waiting for a delayed retry. */
  delayed: number;
  /** True if there were too many delayed messages to count them all. */
  has_more_delayed: boolean;
  /** Dead letters that wait for their target. */
  dead_letters: number;
}

export interface DeletionConsequences {
  messages: MessageCounts;
  consumers: number;
  bindings: Sample<{ source: string; destination: string; destination_type: Subject['kind']; routing_key: string }>;
  dependents: Sample<Dependent>;
  /** The auto-delete exchanges that would lose their last binding, and go too. */
  auto_deleted: Sample<Subject>;
}

/** The parameter of a shovel or a federation. */
export type Link = Record<'vhost' | 'component' | 'name', string>;

/** As the API answers for a queue or an exchange. */
export interface DeletionAnswer extends DeletionConsequences {
  /** Those that take from it or bring to it. */
  links: Sample<Link>;
}

/** Its `messages` are the delayed ones of the exchanges that go with the binding. */
export type UnbindingConsequences = Pick<DeletionConsequences, 'messages' | 'dependents' | 'auto_deleted'>;

export interface VhostConsequences {
  messages: MessageCounts;
  queues: Sample<Subject>;
  exchanges: Sample<Subject>;
  bindings: number;
  policies: number;
  connections: number;
  consumers: number;
  /** Those who have permissions in it. */
  users: Sample<string>;
  links: Sample<Link>;
  protected: boolean;
}

/** What ends with a user's connections to one vhost. */
export interface Disconnection {
  vhost: string;
  connections: number;
  consumers: number;
  /** These return to their queues. */
  unacked: number;
  /** The exclusive queues, and the auto-delete ones that lose their last consumer. */
  deleted_queues: Sample<Subject>;
  /** The messages in those queues. */
  messages: number;
}

export interface UserConsequences {
  disconnections: Disconnection[];
  /** Those that act with the user's rights. */
  links: Sample<Link>;
}

export interface RightChange {
  allows: Sample<Subject>;
  gains: Sample<Subject>;
  loses: Sample<Subject>;
}

export interface PermissionConsequences {
  /** Over the queues and exchanges that exist now. */
  rights: Record<'configure' | 'write' | 'read', RightChange>;
  /** The channels that would be closed, because they consume from a queue that the user could no longer read. */
  closed_channels: number;
  /** Null unless the user would be disconnected. */
  disconnection: Disconnection | null;
}

export interface ImportChange {
  section: string;
  vhost: string | null;
  name: string;
  /** For what exists: the fields that differ. */
  fields: string[];
}

export interface ImportConsequences {
  /** By section. */
  added: Record<string, Sample<ImportChange>>;
  changed: Record<string, Sample<ImportChange>>;
  /** The queues and exchanges that exist in another form. An import leaves them as they are. */
  kept: Record<string, Sample<ImportChange>>;
  unchanged: number;
  notes: Sample<string>;
  /** For each vhost in which the new policies would cost messages. */
  losses: (PolicyLosses & { vhost: string })[];
}
