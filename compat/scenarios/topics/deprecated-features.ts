import { scenario } from '../harness/scenario.ts';

export const deprecatedFeatures = [
  scenario('a transient queue that is not exclusive', ({ client, other }) => {
    client.queue('q').send('q', 'm').disconnect();
    other.drain('q');
  }),

  scenario('a global prefetch', ({ client }) => {
    client.queue('q').fill('q', '1', '2').prefetch(1, { global: true }).consume('q', 'c').ack(1);
  }),

  scenario('old queue arguments', ({ client }) => {
    client.queue('located', { 'x-queue-master-locator': 'min-masters' });
    client.queue('lazy', { 'x-queue-mode': 'lazy' }).send('lazy', 'm').drain('lazy');
    client.queue('old', { 'x-queue-version': 1 }).send('old', 'm').drain('old');
  }),

  scenario('x-ha-policy is an unknown argument like any other', ({ client }) => {
    client.queue('q', { 'x-ha-policy': 'all' }).queue('q', { 'x-ha-policy': 5 }).queue('q');
  }),
];
