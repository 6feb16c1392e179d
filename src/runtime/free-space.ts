import { statfs } from 'node:fs/promises';

const USUAL_BLOCK_BYTES = 4096;
const unitsByFolder = new Map<string, number>();

export async function freeBytesIn(folder: string): Promise<number> {
  const { bavail, bsize } = await statfs(folder);
  if (bsize <= USUAL_BLOCK_BYTES || process.platform !== 'linux') return bavail * bsize;
  const unit = unitsByFolder.get(folder) ?? (await fragmentBytesOf(folder)) ?? bsize;
  unitsByFolder.set(folder, unit);
  return bavail * unit;
}

/** Linux counts free space in fragments, whose size Node does not report. On Docker Desktop's mounts it is `bsize` / 256. */
async function fragmentBytesOf(folder: string): Promise<number | undefined> {
  const { execFile } = await import('node:child_process');
  return new Promise((resolve) => {
    execFile('stat', ['-f', '-c', '%S', '--', folder], (_error, output) => resolve(Number(output) || undefined));
  });
}
