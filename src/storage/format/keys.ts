// Builds and parses every key of the store. docs/storage.md has the layout as a table.
import { Reader } from '../../message/reader.ts';
import { encodeText, MAX_SHORTSTR_BYTES } from '../../message/text.ts';
import { Writer } from '../../message/writer.ts';
import type { KeyRange } from '../engine.ts';

const Root = { format: 0, vhostNames: 1, vhosts: 2, catalog: 3, deletedVhosts: 4, restoring: 5 } as const;

const Area = {
  state: 0,
  exchanges: 1,
  queues: 2,
  bindings: 3,
  sweeps: 4,
  releases: 5,
  bodies: 6,
  messages: 7,
  garbage: 8,
  retained: 10,
} as const;
export type Area = keyof typeof Area;

/**
 * A stream partition keeps its segments in the section with its own number, and its time index and state at these
 * distances from that. All groups share one section.
 */
export const StreamSection = { times: 0x4000, state: 0x8000, groups: 0xc000 } as const;
/** Sections 0 to 255 are priority levels or partitions. */
export const DELAYED_SECTION = 0xfffe;
/** Sorts after a queue's segments, so the index record stops a range read from scanning other queues' tombstones. */
export const INDEX_SECTION = 0xffff;

/** A segment's ack state sorts just before its entries, so one range read fetches both. */
const SegmentPart = { ackState: 0, entries: 1 } as const;
export type SegmentPart = keyof typeof SegmentPart;

/** The parts of a key in the messages area. A section is one ordered run of an owner's records. */
export interface Position {
  readonly owner: number;
  readonly section: number;
  readonly seq: number;
}

export const FORMAT_KEY: Buffer = Buffer.of(Root.format);
/** A restore writes this key first, and deletes it in the batch that writes the format record. */
export const RESTORING_KEY: Buffer = Buffer.of(Root.restoring);
const rangeOf = (root: number): KeyRange => ({ gte: Buffer.of(root), lt: Buffer.of(root + 1) });
export const VHOST_NAMES = rangeOf(Root.vhostNames);
export const VHOSTS = rangeOf(Root.vhosts);
export const CATALOG = rangeOf(Root.catalog);
export const DELETED_VHOSTS = rangeOf(Root.deletedVhosts);
export const ALL_KEYS: KeyRange = { gte: Buffer.of(0), lt: Buffer.of(0xff) };

export function vhostNameKey(name: string): Buffer {
  return Buffer.concat([VHOST_NAMES.gte, encodeText(name)]);
}

export function catalogKey(names: string[]): Buffer {
  return Buffer.concat([CATALOG.gte, Buffer.from(JSON.stringify(names))]);
}

export function deletedVhostKey(id: number): Buffer {
  const writer = new Writer(8);
  writer.octet(Root.deletedVhosts);
  writer.long(id);
  return writer.take();
}

/** The first key that sorts after this one. */
export function keyAfter(key: Buffer): Buffer {
  return Buffer.concat([key, Buffer.of(0)]);
}

const PREFIX_BYTES = 6;
const SEGMENT_KEY_BYTES = PREFIX_BYTES + 19;
const BODY_PART = 3;

export function vhostIdOf(key: Buffer): number {
  return key.readUInt32BE(1);
}

/** Returns the leading id of a key in the bindings, releases, bodies or messages area. */
export function idOf(key: Buffer): number {
  return new Reader(key, PREFIX_BYTES).longlong();
}

const AREA_NAMES = new Map<number | undefined, string>([
  [Area.state, 'the state record'],
  [Area.exchanges, 'the record of the exchange'],
  [Area.queues, 'the record of the queue'],
  [Area.bindings, 'the record of a binding'],
  [Area.sweeps, 'the marker of a purge or a deletion'],
  [Area.retained, 'the retained message with the routing key'],
]);

/** Names a record in a message to the operator. The key may itself be damaged. */
export function describeKey(key: Buffer): string {
  const quoted = (from: number): string => JSON.stringify(key.toString('utf8', from));
  if (key.equals(FORMAT_KEY)) return 'the format record';
  if (key[0] === Root.vhostNames) return `the record of the vhost ${quoted(1)}`;
  if (key[0] === Root.catalog) return `the record ${key.toString('utf8', 1).replace(/\p{Cc}/gu, '?')}`;
  const area = key[0] === Root.vhosts ? key[PREFIX_BYTES - 1] : undefined;
  if (!AREA_NAMES.has(area)) return `the record with the key ${key.toString('hex')}`;
  const isNamed = area === Area.exchanges || area === Area.queues || area === Area.retained;
  const name = isNamed ? ` ${quoted(PREFIX_BYTES)}` : '';
  return `${AREA_NAMES.get(area)}${name} in vhost number ${vhostIdOf(key)}`;
}

export function positionOf(key: Buffer): Position {
  const reader = new Reader(key, PREFIX_BYTES);
  return { owner: reader.longlong(), section: reader.short(), seq: reader.longlong() };
}

export function delayedIdOf(key: Buffer): number {
  return new Reader(key, key.length - 8).longlong();
}

/** The key must be in the messages area. Returns undefined if it is not a segment's. */
export function segmentPartOf(key: Buffer): SegmentPart | undefined {
  if (key.length !== SEGMENT_KEY_BYTES) return undefined;
  return key.at(-1) === SegmentPart.ackState ? 'ackState' : 'entries';
}

/**
 * Returns the start of a key's compaction region: its section in the messages area, or its block of 4,096 bodies
 * or releases. Within a region, records are deleted roughly in key order.
 */
export function regionOf(key: Buffer): Buffer {
  if (key[PREFIX_BYTES - 1] === Area.messages) return key.subarray(0, PREFIX_BYTES + 10);
  return Buffer.of(...key.subarray(0, PREFIX_BYTES + 6), (key[PREFIX_BYTES + 6] as number) & 0xf0);
}

/** Returns undefined for a group's key, which sorts after the partition states. */
export function partitionOfState(key: Buffer): number | undefined {
  const { section } = positionOf(key);
  return section < StreamSection.groups ? section - StreamSection.state : undefined;
}

/** The key must be in the bodies area. */
export function isBodyPart(key: Buffer): boolean {
  return key[PREFIX_BYTES + 8] === BODY_PART;
}

export function groupNameOf(key: Buffer): string {
  return new Reader(key, SEGMENT_KEY_BYTES - 1).shortstr();
}

/** The keys of one vhost, which form one range. */
export class VhostKeys {
  constructor(private readonly vhostId: number) {}

  get all(): KeyRange {
    return { gte: this.start(0).take(), lt: this.start(0xff).take() };
  }

  area(area: Area): KeyRange {
    return { gte: this.start(Area[area]).take(), lt: this.start(Area[area] + 1).take() };
  }

  single(area: 'state' | 'garbage'): Buffer {
    return this.start(Area[area]).take();
  }

  named(area: 'exchanges' | 'queues' | 'retained', name: string): Buffer {
    return Buffer.concat([this.start(Area[area]).take(), encodeText(name)]);
  }

  /** The retained messages whose routing keys start with the prefix. No routing key is as long as the upper bound. */
  retainedUnder(prefix: string): KeyRange {
    const gte = this.named('retained', prefix);
    return { gte, lt: Buffer.concat([gte, Buffer.alloc(MAX_SHORTSTR_BYTES + 1, 0xff)]) };
  }

  numbered(area: 'bindings' | 'releases' | 'messages', id: number): Buffer {
    return this.owned(area, id).take();
  }

  body(id: number, part: 'holders' | 'message'): Buffer {
    const writer = this.owned('bodies', id);
    writer.octet(part === 'holders' ? 0 : 1);
    return writer.take();
  }

  holderGroup(bodyId: number, group: number): Buffer {
    const writer = this.owned('bodies', bodyId);
    writer.octet(2);
    writer.long(group);
    return writer.take();
  }

  bodyPart(bodyId: number, part: number): Buffer {
    const writer = this.owned('bodies', bodyId);
    writer.octet(BODY_PART);
    writer.long(part);
    return writer.take();
  }

  sweep(from: Position): Buffer {
    return this.positioned('sweeps', from).take();
  }

  /** A range bound that sorts before every record at this position, and after all earlier ones. */
  bound(position: Position): Buffer {
    return this.positioned('messages', position).take();
  }

  segment(first: Position, part: SegmentPart = 'entries'): Buffer {
    const writer = this.positioned('messages', first);
    writer.octet(SegmentPart[part]);
    return writer.take();
  }

  index(owner: number): Buffer {
    return this.bound({ owner, section: INDEX_SECTION, seq: 0 });
  }

  delayed(owner: number, dueMs: number, id: number): Buffer {
    const writer = this.positioned('messages', { owner, section: DELAYED_SECTION, seq: dueMs });
    writer.longlong(id);
    return writer.take();
  }

  partitionState(owner: number, partition: number): Buffer {
    return this.bound({ owner, section: StreamSection.state + partition, seq: 0 });
  }

  time(owner: number, partition: number, { timeMs, end }: { timeMs: number; end: number }): Buffer {
    const writer = this.positioned('messages', { owner, section: StreamSection.times + partition, seq: timeMs });
    writer.longlong(end);
    return writer.take();
  }

  times(owner: number, partition: number, fromMs: number): KeyRange {
    const section = StreamSection.times + partition;
    return {
      gte: this.bound({ owner, section, seq: fromMs }),
      lt: this.bound({ owner, section: section + 1, seq: 0 }),
    };
  }

  group(owner: number, name: string): Buffer {
    const writer = this.positioned('messages', { owner, section: StreamSection.groups, seq: 0 });
    writer.shortstr(name);
    return writer.take();
  }

  groups(owner: number): KeyRange {
    const section = StreamSection.groups;
    return { gte: this.bound({ owner, section, seq: 0 }), lt: this.bound({ owner, section, seq: 1 }) };
  }

  private positioned(area: Area, { owner, section, seq }: Position): Writer {
    const writer = this.owned(area, owner);
    writer.short(section);
    writer.longlong(seq);
    return writer;
  }

  private owned(area: Area, id: number): Writer {
    const writer = this.start(Area[area]);
    writer.longlong(id);
    return writer;
  }

  private start(area: number): Writer {
    const writer = new Writer(32);
    writer.octet(Root.vhosts);
    writer.long(this.vhostId);
    writer.octet(area);
    return writer;
  }
}
