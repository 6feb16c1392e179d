// What the fixture `format-4` holds beside the sample data: a shovel's position in a stream.
import { asStream } from '../core/stream/readers.ts';
import { eventually, LOCAL } from '../links/support.ts';

const SHOVEL = { ...LOCAL, 'src-queue': 'log', 'dest-queue': 'copied' };

/** The broker is an operated stage. It stores the position when it stops. */
export async function fillPosition(broker): Promise<void> {
  const client = await broker.client();
  await client.assertQueue('log', asStream());
  await client.send('log', 'before the shovel');
  await broker.advance(2000);
  await broker.api('PUT', '/parameters/shovel/%2F/s', { value: SHOVEL });
  await eventually(() => broker.api('GET', '/links')).toMatchObject([{ state: 'running' }]);
  await client.send('log', 'forwarded');
  await eventually(() => client.drainTexts('copied')).toEqual(['forwarded']);
  const definition = { 'max-length': 0, overflow: 'reject-publish' };
  await broker.api('PUT', '/policies/%2F/full', { pattern: '^copied$', definition });
  await client.send('log', 'held');
  await eventually(() => broker.api('GET', '/links')).toMatchObject([{ pending: 1 }]);
}

export async function expectPosition(broker): Promise<void> {
  const client = await broker.client();
  await broker.api('DELETE', '/policies/%2F/full');
  await eventually(() => broker.advance(1000).then(() => client.drainTexts('copied'))).toEqual(['held']);
}
