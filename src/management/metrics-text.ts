// Prometheus's text format. The figures are read at each scrape, so a client library's registry would only copy them.
export type Labels = Record<string, string>;

export const CONTENT_TYPE = 'text/plain; version=0.0.4; charset=utf-8';
/** The text is encoded in pieces, because encoding megabytes at once would hold up the clients. */
const CHUNK_CHARS = 64 * 1024;

const escaped = (value: string): string => value.replace(/[\\"]/g, '\\$&').replaceAll('\n', '\\n');

export function labelText(labels: Labels): string {
  const pairs = Object.entries(labels).map(([name, value]) => `${name}="${escaped(value)}"`);
  return pairs.length > 0 ? `{${pairs.join(',')}}` : '';
}

/** The answer to one scrape. A sample without a value is left out, and so is a metric without samples. */
export class MetricsText {
  private readonly chunks: Buffer[] = [];
  private pending = '';
  private name = '';
  private heading = '';

  startMetric(name: string, help: string): void {
    this.name = name;
    this.heading = `# HELP ${name} ${help}\n# TYPE ${name} ${name.endsWith('_total') ? 'counter' : 'gauge'}\n`;
  }

  /** `labels` come from `labelText`. */
  addSample(labels: string, value: number | undefined): void {
    if (value === undefined) return;
    this.pending += `${this.heading}${this.name}${labels} ${value === Infinity ? '+Inf' : value}\n`;
    this.heading = '';
    if (this.pending.length >= CHUNK_CHARS) this.encodePending();
  }

  toBytes(): Buffer<ArrayBuffer> {
    this.encodePending();
    return Buffer.concat(this.chunks);
  }

  private encodePending(): void {
    this.chunks.push(Buffer.from(this.pending));
    this.pending = '';
  }
}
