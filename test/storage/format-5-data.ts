// What the fixture `format-5` holds beside the sample data: one of each thing that this format adds.
import { expect } from 'vitest';
import { asStream, offsetOf } from '../core/stream/readers.ts';
import { readStream } from '../links/migration/support.ts';

const UPSTREAM = { vhost: '/', component: 'federation-upstream', name: 'up' };
const PARTS = ['orders', 'invoices'];
const OFFSETS = [3, 7];

/** The broker is an operated stage. No policy uses the upstream, so no link connects. */
export async function fillParts(broker): Promise<void> {
  broker.core.logins.limits.limitLikeGuest('app');
  await broker.api('PUT', '/parameters/federation-upstream/%2F/up', { value: { uri: 'amqp://' } });
  for (const part of PARTS) broker.core.linkParameters.setPosition({ ...UPSTREAM, part }, { source: part });

  await (await broker.client()).assertQueue('gaps', asStream());
  for (const offset of OFFSETS)
    await broker.api('POST', `/import/%2F?queue=gaps&offset=${offset}`, { payload: 'kept' });
}

export async function expectParts(broker): Promise<void> {
  const { logins, linkParameters } = broker.core;
  expect(logins.limits.isLikeGuest('app', 'guest')).toBe(true);
  for (const part of PARTS) expect(linkParameters.positionOf({ ...UPSTREAM, part })).toEqual({ source: part });
  expect((await readStream(await broker.client(), 'gaps', OFFSETS.length)).map(offsetOf)).toEqual(OFFSETS);
}
