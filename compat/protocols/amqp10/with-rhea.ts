// Everyday work, done with rhea.
import { deepStrictEqual, strictEqual } from 'node:assert';
import { data, type RheaClient, textOf } from './client.ts';

export const RHEA_PATTERNS: Record<string, (client: RheaClient) => Promise<void>> = {
  async 'work queue'({ request, sender, receiver }) {
    await request('PUT', '/queues/rhea-jobs', { arguments: { 'x-queue-type': 'quorum' } });
    const jobs = Array.from({ length: 500 }, (_, number) => `job ${number}`);
    const { send } = await sender('/queues/rhea-jobs');
    deepStrictEqual(new Set(await Promise.all(jobs.map(send))), new Set(['accepted']));

    const quitter = await receiver('/queues/rhea-jobs', { credit_window: 0 });
    quitter.link.add_credit(1);
    await quitter.next();
    quitter.link.close();
    const worker = await receiver('/queues/rhea-jobs', { credit_window: 20 });
    const done: string[] = [];
    while (done.length < jobs.length) {
      const { message, delivery } = await worker.next();
      strictEqual(message.first_acquirer, textOf(message) !== jobs[0]);
      done.push(textOf(message));
      delivery.accept();
    }
    deepStrictEqual(done.sort(), jobs.sort());
  },

  async rpc({ request, sender, receiver }) {
    await request('PUT', '/queues/rhea-rpc', {});
    const [requests, server, answers] = [
      await sender('/queues/rhea-rpc'),
      await receiver('/queues/rhea-rpc'),
      await sender(),
    ];
    const temporary = await receiver({ dynamic: true, capabilities: ['temporary-queue'] } as never);
    const volatile = { dynamic: true, expiry_policy: 'link-detach', capabilities: ['rabbitmq:volatile-queue'] };
    for (const replies of [temporary, await receiver(volatile as never, { snd_settle_mode: 1 })]) {
      await requests.send({ message_id: 'm', reply_to: replies.link.source.address, body: { add: [2, 3] } });
      const { message, delivery } = await server.next();
      await answers.send({
        to: message.reply_to,
        correlation_id: message.message_id,
        body: message.body.add[0] + message.body.add[1],
      });
      delivery.accept();
      const reply = (await replies.next()).message;
      deepStrictEqual([reply.correlation_id, reply.body], ['m', 5]);
    }
  },

  async retry({ request, sender, receiver }) {
    const deadLettersTo = (queue: string) => ({ 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': queue });
    await request('PUT', '/queues/rhea-work', { arguments: deadLettersTo('rhea-wait') });
    await request('PUT', '/queues/rhea-wait', { arguments: { ...deadLettersTo('rhea-work'), 'x-message-ttl': 50 } });
    await (await sender('/queues/rhea-work')).send({ subject: 'invoice', body: data('flaky') });
    const worker = await receiver('/queues/rhea-work');
    for (const _attempt of [1, 2]) (await worker.next()).delivery.reject();
    const { message, delivery } = await worker.next();
    delivery.accept();
    const deaths = message.message_annotations?.['x-opt-deaths'].map(
      ({ queue, reason, count }: never) => `${queue} ${reason} ${count}`,
    );
    deepStrictEqual([message.subject, ...deaths], ['invoice', 'rhea-wait expired 2', 'rhea-work rejected 2']);
  },
};
