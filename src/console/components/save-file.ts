/** How long a download has to start. */
const DOWNLOAD_URL_MS = 60_000;

export function saveFile(name: string, parts: BlobPart[]): void {
  // Under another type, a browser might run the content as a page of the console's own origin.
  const href = URL.createObjectURL(new Blob(parts, { type: 'application/octet-stream' }));
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_URL_MS);
}
