import type { BindingDefinition } from '../../storage/catalog/definitions.ts';
import type { Queue } from '../queue/queue.ts';
import type { Exchange } from './exchange.ts';

/** Hears of the changes in an open vhost, in the middle of each. None of these calls may change the vhost. */
export interface TopologyWatcher {
  onCreated(subject: Exchange | Queue): void;
  onDeleted(subject: Exchange | Queue): void;
  onBound(source: Exchange, binding: BindingDefinition): void;
  onUnbound(source: Exchange, binding: BindingDefinition): void;
}
