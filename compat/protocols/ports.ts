/** The ports in the line that Leveret logs when its listeners are open, by protocol. */
export function portsInLog(line: string): Record<string, number> {
  const { listeners } = JSON.parse(line) as { listeners: string[] };
  return Object.fromEntries(listeners.map((text) => [text.split(' ')[0], Number(text.split(':').at(-1))]));
}
