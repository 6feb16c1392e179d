// The service's Rascal configuration.

const RETRY_WAITS_MS = [10_000, 300_000, 3_600_000];

const deadLetteringTo = (queue) => ({ 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': queue });
const waitQueueOf = (ms) => `invoices.wait.${ms}`;

/** Forwards an order to the next wait queue. After the last one, it rejects the order into `invoices.failed`. */
export const RETRY_LADDER = [
  ...RETRY_WAITS_MS.map((ms, step) => ({ strategy: 'forward', publication: waitQueueOf(ms), attempts: step + 1 })),
  { strategy: 'nack' },
];

export function rascalConfig(url, reconnectMs) {
  const retry = { strategy: 'linear', min: reconnectMs, max: 2 * reconnectMs };
  // Each wait has its own queue, because messages expire only at the head of a queue.
  const waitQueues = RETRY_WAITS_MS.map((ms) => ({
    name: waitQueueOf(ms),
    options: { arguments: { 'x-message-ttl': ms, ...deadLetteringTo('invoices') } },
  }));
  return {
    // Rascal ignores a `retry` that is given on the connection itself.
    defaults: { vhosts: { connection: { retry } } },
    vhosts: {
      '/': {
        connection: { url },
        exchanges: ['shop'],
        queues: [
          { name: 'invoices', options: { arguments: deadLetteringTo('invoices.failed') } },
          { name: 'invoices.failed' },
          ...waitQueues,
        ],
        bindings: ['shop[order.paid] -> invoices'],
        subscriptions: { paidOrders: { queue: 'invoices', contentType: 'application/json', retry } },
        publications: {
          invoiceSent: { exchange: 'shop', routingKey: 'invoice.sent', options: { mandatory: false } },
          ...Object.fromEntries(waitQueues.map(({ name }) => [name, { queue: name }])),
        },
      },
    },
  };
}
