import { buffer } from 'node:stream/consumers';
import type { Desk } from './desk.ts';

/** Presses the button, and returns the file that the browser is given. */
export async function downloaded(desk: Desk, button: string): Promise<Buffer> {
  const [download] = await Promise.all([desk.page.waitForEvent('download'), desk.press(button)]);
  return buffer(await download.createReadStream());
}

export function upload(desk: Desk, content: string | Buffer): Promise<void> {
  const file = { name: 'messages.jsonl', mimeType: 'text/plain', buffer: Buffer.from(content) };
  return desk.page.getByLabel('Choose a file').setInputFiles(file);
}
