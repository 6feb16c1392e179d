import type { Message } from '../../message/message.ts';
import { DIRECT_REPLY_TO } from '../../message/properties.ts';
import { Outcome, type Sink } from '../queue/sink.ts';
import type { Tap } from '../trace/tap.ts';
import { generatedName } from './names.ts';
import type { RouteCache } from './route-cache.ts';

const PREFIX = `${DIRECT_REPLY_TO}.`;
const WELL_FORMED = /^amq\.rabbitmq\.reply-to\.[\w-]{22}$/;

function replySink(name: string, deliver: (message: Message) => void): Sink {
  return {
    name,
    routedIn: 0,
    publish(message) {
      deliver(message);
      return Outcome.accepted;
    },
  };
}

export const isReplySink = ({ name }: Sink): boolean => name.startsWith(DIRECT_REPLY_TO);

/** The addresses of direct reply-to: each leads straight to a consumer, with no queue between. */
export class DirectReplies {
  private readonly live = new Map<string, Sink>();
  private readonly gone = replySink(DIRECT_REPLY_TO, (message) => this.tap.requesterGone(message));

  constructor(
    private readonly routeCache: RouteCache,
    private readonly tap: Tap,
  ) {}

  /** Returns the new address. */
  open(deliver: (message: Message) => void): string {
    const address = generatedName(PREFIX);
    // A transaction keeps its routes, so a reply can reach this sink after the address has closed.
    this.live.set(
      address,
      replySink(address, (message) => (this.live.has(address) ? deliver(message) : this.tap.requesterGone(message))),
    );
    return address;
  }

  close(address: string): void {
    this.live.delete(address);
    this.routeCache.clear();
  }

  isLive(address: string): boolean {
    return address === DIRECT_REPLY_TO || this.live.has(address);
  }

  /** A reply to a requester that has gone counts as routed. */
  sinkFor(address: string): Sink | undefined {
    return this.live.get(address) ?? (WELL_FORMED.test(address) ? this.gone : undefined);
  }
}
