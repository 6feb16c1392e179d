import { type ConsumerHost, ConsumerLink } from './consumer-link.ts';
import { linkError } from './errors.ts';
import { filtersOf } from './filters.ts';
import { type Attach, checkRoomForAttach, type Link } from './link.ts';
import { isForManagement, RequestLink, ResponseLink } from './management/links.ts';
import { PublisherLink } from './publisher-link.ts';
import { ReplyLink } from './reply-link.ts';
import { sourceOf, targetOf, wantsDirectReplies } from './termini.ts';

/** Makes the link that a client asks for, or throws the reason why it is refused. */
export function linkFor(attach: Attach, host: ConsumerHost): Link {
  checkRoomForAttach(host.connection, attach.bytes);
  if (attach.target?.name === 'coordinator') throw linkError('not-implemented', 'Transactions not supported');
  if (attach.wantsRecovery) throw linkError('not-implemented', 'Link recovery not supported');
  if (attach.settlesSecond) throw linkError('not-implemented', 'rcv-settle-mode second not supported');
  if (isForManagement(attach)) return attach.isSender ? new RequestLink(attach, host) : new ResponseLink(attach, host);
  if (attach.isSender) return new PublisherLink(attach, host, targetOf(attach, host));
  if (wantsDirectReplies(attach)) return new ReplyLink(attach, host);
  const filters = filtersOf(attach.source);
  checkRoomForAttach(host.connection, attach.bytes + filters.keptBytes);
  const source = sourceOf(attach, host);
  try {
    return new ConsumerLink(attach, host, source, filters);
  } catch (thrown) {
    if (source.ownQueue) host.session.declaring.deleteOwnQueue(source.ownQueue);
    throw thrown;
  }
}
