// Printing for people. Names, reasons and bodies come from clients, so every line is made printable.
import { counted } from '../../runtime/count-words.ts';
import { printable } from '../ctl/output.ts';
import { delayedProgressPrinter } from '../progress.ts';
import type { Flags } from './flags.ts';

const UNITS: [name: string, ms: number][] = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['m', 60_000],
];

export const messagesOf = (count: number): string => counted(count, 'message');

export const say = (...lines: string[]): void => console.log(lines.map(printable).join('\n'));
export const warn = (...lines: string[]): void => console.error(lines.map(printable).join('\n'));

export function progressFor({ quiet }: Flags): (line: string) => void {
  const print = delayedProgressPrinter();
  return (line) => {
    if (!quiet) print(printable(line));
  };
}

/** In the form that a filter takes, such as 90s or 14m. */
export function durationOf(ms: number): string {
  const [name, unitMs] = UNITS.find(([, size]) => ms >= 2 * size) ?? ['s', 1000];
  return `${Math.max(0, Math.floor(ms / unitMs))}${name}`;
}

export function clipped(text: string, maxChars: number): string {
  const characters = [...text.slice(0, 2 * maxChars + 1)];
  return characters.length > maxChars ? `${characters.slice(0, maxChars - 1).join('')}…` : text;
}
