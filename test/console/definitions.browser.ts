import { text } from 'node:stream/consumers';
import { expect } from 'vitest';
import { colleague, fillQueue, PREVIEW } from './support/admin.ts';
import { type Desk, test } from './support/desk.ts';

const choose = ({ page }: Desk, content: string) =>
  page
    .getByLabel('Choose a file')
    .setInputFiles({ name: 'ours.json', mimeType: 'application/json', buffer: Buffer.from(content) });

test('an import is previewed, outlasts leaving the page, and keeps every digit through an export', async ({ desk }) => {
  await fillQueue(desk, 'jobs', 5);
  const file = `\uFEFF{
    "queues": [{ "name": "new", "arguments": { "id": 1234567890123456789 } }, { "name": "jobs", "auto_delete": true }],
    "policies": [{ "name": "cap", "pattern": "^jobs", "definition": { "max-length": 2 } }] }`;
  await desk.logIn('definitions');

  await choose(desk, file);

  await desk.sees('It drops 3 messages at once in /: 3 of 5 from jobs', PREVIEW);
  await desk.sees(
    /It adds 1 policy: cap in \/.*It adds 1 queue: new.*leaves 1 queue unchanged.*jobs in \/ \(auto_delete\)/s,
    PREVIEW,
  );
  await desk.follow('Policies');
  await desk.sees('No policies');
  await desk.page.goBack();
  await desk.page.getByLabel('I accept').check();
  await desk.press('Import');
  await desk.sees('Imported ours.json.');
  expect(await desk.depthOf('jobs')).toBe(2);

  const downloading = desk.page.waitForEvent('download');
  await desk.press('Download');
  const exported = await text(await (await downloading).createReadStream());
  expect(exported).toContain('"id":1234567890123456789');
  await choose(desk, exported);
  await desk.sees('It adds nothing and changes nothing.', PREVIEW);
});

test('a file that is broken, or would lock everyone out, is refused with the cause', async ({ desk }) => {
  const withGuest = (guest: object) => JSON.stringify({ users: [{ name: 'guest', ...guest }] });
  await desk.logIn('definitions');

  await choose(desk, '{\n  "queues": [,]\n}');
  await desk.sees(/would refuse this.*line 2/, PREVIEW);
  await choose(desk, withGuest({ password: 'other', tags: 'administrator' }));
  await desk.sees('It changes your own password.', PREVIEW);
  await choose(desk, withGuest({ password: 'guest', tags: '' }));
  await desk.sees('No administrator who can log in would be left', PREVIEW);
  await desk.press('Import');

  await desk.sees('No administrator', '[role=alert]');
  expect((await colleague(desk, 'GET', 'users/guest')).tags).toEqual(['administrator']);
});
