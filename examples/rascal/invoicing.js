// A service that mails an invoice for each paid order, and announces it. It knows nothing of Leveret.
import { once } from 'node:events';
import Rascal from 'rascal';
import { RETRY_LADDER, rascalConfig } from './topology.js';

/** `mailInvoice` may be called again for the same order, since a delivery is repeated if its ack is lost. */
export async function startInvoicing({ url, mailInvoice, reconnectMs = 1000, logError = console.error }) {
  const rascal = await Rascal.BrokerAsPromised.create(Rascal.withDefaultConfig(rascalConfig(url, reconnectMs)));
  rascal.on('error', logError);

  async function handle(_message, order, ackOrNack) {
    try {
      const invoice = await mailInvoice(order);
      const publication = await rascal.publish('invoiceSent', { order: order.id, invoice });
      await once(publication.on('error', logError), 'success');
      ackOrNack();
    } catch (error) {
      ackOrNack(error, RETRY_LADDER);
    }
  }

  const subscription = await rascal.subscribe('paidOrders');
  subscription
    .on('message', handle)
    .on('invalid_content', (error, _message, ackOrNack) => ackOrNack(error))
    .on('error', logError);
  return { stop: () => rascal.shutdown() };
}
