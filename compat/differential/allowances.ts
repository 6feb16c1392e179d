// Lists everything that the comparison ignores or that programs avoid. The report prints these lists.

export interface Allowance {
  what: string;
  why: string;
}

/** Applied in names.ts, observation.ts, barrier.ts and stream-losses.ts. */
export const NORMALISED: Allowance[] = [
  {
    what: "The run's name prefix, the vhost, the login, and the random part of amq.gen- and amq.ctag- names",
    why: 'They differ from run to run.',
  },
  { what: 'The value of `time` in x-death (not its type)', why: 'It is the wall clock.' },
  { what: 'The order of top-level headers', why: 'RabbitMQ sorts them; Leveret keeps the order published.' },
  {
    what: 'The end of a reply text, from where RabbitMQ prints an Erlang term, and the <<"…">> around a word',
    why: 'Leveret gives the cause in words.',
  },
  {
    what: 'Within one step, the order between channels, and between the replies, confirms and consumers of one channel',
    why: 'They come from separate processes in RabbitMQ. The order within each is compared.',
  },
  {
    what: 'Which delivery has which tag, when several consumers of a channel are served in one step (not the set of tags)',
    why: 'Their deliveries race to the channel.',
  },
  {
    what: "A quorum queue's consumer count, while a message from basic.get or of a cancelled consumer is unacknowledged",
    why: 'RabbitMQ counts the holder as a consumer, by accident.',
  },
  {
    what: 'x-delivery-count and `redelivered`, where a quorum queue delivers a message that died in a quorum queue',
    why: "RabbitMQ shows the old queue's failures on the first delivery from the new one, by accident.",
  },
  {
    what: "A stream's message count in declare-ok (each stream is replayed at the end instead)",
    why: 'In RabbitMQ it lags by seconds.',
  },
  {
    what: 'From a stream: cluster-id, array and table headers not named x-…, and whether a header is bytes or a string',
    why: 'RabbitMQ loses them by storing the message as AMQP 1.0. Leveret keeps what was published.',
  },
  {
    what: 'From a stream: the expiration of a dead letter that had one',
    why: 'RabbitMQ brings back the expiration that dead-lettering removed, by accident.',
  },
];

/** Applied in races.ts and by the generator. */
export const AVOIDED: Allowance[] = [
  { what: 'TTLs other than 0 and hours', why: 'The outcome would depend on timing. Recorded scenarios cover them.' },
  {
    what: 'A message that is already expired when it overtakes others in a priority queue',
    why: 'RabbitMQ does not look at the new head, by accident, and delivers it. Leveret expires it.',
  },
  {
    what: 'A TTL of 0 in a quorum queue together with a length limit or a transaction',
    why: 'There a message lives for a millisecond, in which another may or may not push it out, or an ack make room for it.',
  },
  {
    what: 'A no-ack consumer of a quorum queue on a channel that has had a prefetch',
    why: 'RabbitMQ holds it to the prefetch until its own acknowledgement arrives, so it can miss a turn.',
  },
  { what: 'Two queues that dead-letter into the same queue', why: 'Their messages would arrive in any order.' },
  {
    what: 'A publish or commit that reaches both a queue and a quorum queue or a stream that it dead-letters into',
    why: 'The dead letter may overtake the publish.',
  },
  {
    what: 'A channel that takes from two queues, where messages requeued in one may die into the other',
    why: 'When it closes, the dead letter may reach the second queue before or after the news of the close.',
  },
  {
    what: 'Settling or recovering at once for several consumers of one queue, where their order would show',
    why: 'RabbitMQ takes them in the order of their tags, which it may have chosen at random.',
  },
  {
    what: 'Holding gets from a quorum queue whose delivery tags have different numbers of digits',
    why: 'RabbitMQ sorts the tags as text when it requeues them, by accident.',
  },
  {
    what: 'Settling a delivery from a deleted queue whose name is in use again',
    why: "RabbitMQ settles one of the new queue's messages, by accident.",
  },
  {
    what: 'Setting a global prefetch while holding a get or what a quorum queue or a stream delivered, or with settlements uncommitted',
    why: 'RabbitMQ counts those too, though the limit does not govern them, by accident.',
  },
  {
    what: "Cancelling a consumer that waits to displace a quorum queue's single active one",
    why: 'RabbitMQ goes on withholding messages from the active one, by accident.',
  },
  {
    what: "A consumer that would displace a quorum queue's single active one on its own channel",
    why: 'If the channel closes meanwhile, RabbitMQ goes on counting one of them, by accident.',
  },
  {
    what: 'Acks in one transaction with publishes or rejections, on a channel that has had a prefetch',
    why: "An ack may overtake them in the queue's mailbox, and make room too early.",
  },
  {
    what: "Publishing and settling a quorum queue's delivery in one transaction",
    why: 'The settlement may overtake the publish on their way into the queue.',
  },
  {
    what: 'Transactions beside a quorum queue with reject-publish',
    why: 'RabbitMQ answers commit-ok although the queue refused the message, by accident.',
  },
  {
    what: 'A BCC key that is also an x-dead-letter-routing-key',
    why: 'RabbitMQ goes on hiding it from x-death after it has become the routing key, by accident.',
  },
  {
    what: 'Requeueing or dead-lettering under a global prefetch while other messages, or other channels, wait',
    why: 'The freed credit may reach the queue before the message does.',
  },
  { what: 'Consumers of different queues under one global prefetch', why: 'The queues would race for the credit.' },
  {
    what: 'Closing a connection while several of its channels are at work: the others are closed first',
    why: 'RabbitMQ closes them concurrently, and one may be given what another requeues.',
  },
  {
    what: 'Settling by a tag that raced: a message is picked instead, and `multiple` takes all that raced with it',
    why: 'It would settle different messages from run to run.',
  },
  {
    what: 'Committing after a queue that may be involved was deleted: it is rolled back',
    why: 'RabbitMQ closes the connection with 506, by accident.',
  },
  {
    what: 'The offset `last`, and filters, on a stream that transactions or dead letters may reach',
    why: 'RabbitMQ applies both to whole batches, and messages that arrive together may or may not share one.',
  },
  {
    what: "Times and ages that fall within the run, and limits that a stream's size or age would reach",
    why: 'The outcome would depend on timing, and on the size of segments.',
  },
  {
    what: 'An x-stream-offset of a wrong type or that starts with no digit, and decimal headers beside a stream',
    why: 'RabbitMQ closes the connection with 541, by accident.',
  },
  {
    what: 'For 3.13, a quorum queue that drops its head into a dead-letter exchange',
    why: 'RabbitMQ 3.13 dead-letters the messages that it drops together in reverse order, by accident.',
  },
  {
    what: "For 3.13, cancelling a classic queue's single active consumer while messages are ready",
    why: 'RabbitMQ 3.13 gives the next consumer nothing until something else happens in the queue, by accident.',
  },
  {
    what: 'For 3.13, a small prefetch on a stream that transactions or dead letters may reach',
    why: 'RabbitMQ 3.13 delivers a whole batch, whatever the prefetch.',
  },
  {
    what: 'A forged x-death header that lacks some of its fields',
    why: 'RabbitMQ 3.13 drops such a record. Leveret keeps what was published.',
  },
  {
    what: 'A forged x-death header beside a stream',
    why: 'RabbitMQ drops it on the way into a stream. Leveret keeps what was published.',
  },
];
