// Moments that a real broker passes too quickly to be caught in: a stand-in answers as each test says.
import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test } from 'vitest';
import { folderWith } from '../../support/operated.ts';
import { commandFor, deadLetters } from './support.ts';

/** It accepts the vhost and every dry run by itself, and gives `answer` the other requests. */
async function standIn(answer: (url: string, response: ServerResponse) => void) {
  const server = createServer(async (request, response) => {
    const lines = (await text(request)).split('\n').length;
    const url = `${request.method} ${request.url}`;
    if (url === 'GET /api/jobs/%2F') response.end('[]');
    else if (url.includes('dry_run=true')) response.end(JSON.stringify({ imported: lines }));
    else answer(url, response);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close());
  return commandFor(
    `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    folderWith({ file: deadLetters(4500) }),
  );
}

describe('leveret messages', { timeout: 60_000 }, () => {
  test('names the lines of an import whose answer was lost', async () => {
    const run = await standIn((url, response) =>
      url.includes('first_line=1&') ? response.end('{"imported":2000}') : response.destroy(),
    );

    const { code, stderr } = await run('import file');

    expect(code).toBe(3);
    expect(stderr).toContain('it is unknown whether lines 2001 to 4000 were imported');
    expect(stderr).toContain('--from-line 4001 if they have arrived, and with --from-line 2001 if not');
  });

  test('lets the request that is under way finish when an import is interrupted', async () => {
    const run = await standIn((_url, response) => {
      interrupt();
      response.end('{"imported":2000}');
    });

    const { interrupt, ended } = run.start('import file');

    expect(await ended).toMatchObject({
      code: 130,
      lines: [
        'Imported 2,000 of 4,500 messages, and stopped: it was interrupted.',
        'To go on, run the same command with --from-line 2001.',
      ],
    });
  });

  test('calls a copy that the broker has forgotten unknown, and warns against running it again', async () => {
    const job = { id: 'j', action: 'copy', state: 'running', examined: 9, total: 20, done: 4 };
    const run = await standIn((url, response) =>
      url.startsWith('POST')
        ? response.end(JSON.stringify(job))
        : response.writeHead(404).end('{"reason":"no such job"}'),
    );

    expect(await run('copy a b')).toMatchObject({
      code: 3,
      stderr: expect.stringMatching(/unknown: no such job.*copied 4.*Look at the target before you copy again/s),
    });
  });
});
