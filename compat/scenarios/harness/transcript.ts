// Transcripts, and the text files that keep RabbitMQ's: a heading per scenario, then a line per step and observation.
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { DEFAULT_VERSION_NAME, type VersionName } from '../../../src/core/version/versions.ts';
import { agrees } from './normalise.ts';

export interface Difference {
  reason: string;
  /** What clients observe on Leveret instead. */
  observed: string[];
}

interface Entry {
  step: string;
  observed: string[];
  difference?: Difference;
}

export type Transcript = Entry[];

const PREAMBLE = "# RabbitMQ's answers, written by `npm run compat -- record`. Do not edit.";
const HEADING = '## ';
const OBSERVED = '    <- ';
const ON_LEVERET = '    Leveret ';

/** The folder of another version has only the scenarios whose answers differ from the default version's. */
const fileOf = (topic: string, version: VersionName): URL =>
  new URL(`../recordings/${version === DEFAULT_VERSION_NAME ? '' : `${version}/`}${topic}.txt`, import.meta.url);

export function showTranscript(transcript: Transcript): string {
  return transcript.flatMap(linesOf).join('\n');
}

/** Returns the transcripts by scenario name. */
export function readRecordings(topic: string, version = DEFAULT_VERSION_NAME): Map<string, Transcript> {
  const recordings = version === DEFAULT_VERSION_NAME ? new Map<string, Transcript>() : readRecordings(topic);
  const file = fileOf(topic, version);
  const lines = existsSync(file) ? readFileSync(file, 'utf8').split('\n') : [];
  let transcript: Transcript = [];
  for (const line of lines.slice(1).filter(Boolean)) {
    if (line.startsWith(HEADING)) {
      transcript = [];
      recordings.set(line.slice(HEADING.length), transcript);
    } else {
      readLine(line, transcript);
    }
  }
  return recordings;
}

export function writeRecordings(topic: string, recordings: Map<string, Transcript>, version: VersionName): void {
  const inherited = version === DEFAULT_VERSION_NAME ? new Map() : readRecordings(topic);
  const sections = [...recordings]
    .filter(([name, transcript]) => showTranscript(transcript) !== showTranscript(inherited.get(name) ?? []))
    .map(([name, transcript]) => `${HEADING}${name}\n${showTranscript(transcript)}`);
  const file = fileOf(topic, version);
  mkdirSync(new URL('.', file), { recursive: true });
  if (sections.length > 0) writeFileSync(file, `${[PREAMBLE, ...sections].join('\n\n')}\n`);
  else rmSync(file, { force: true });
}

/**
 * Returns the transcript expected of Leveret: the recording with the declared differences, and Leveret's words for
 * Erlang terms.
 */
export function expectedOfLeveret(recorded: Transcript, replayed: Transcript): Transcript {
  return recorded.map(({ step, observed }, index) => {
    const { difference, observed: actual = [] } = replayed[index] ?? {};
    if (difference) return { step, observed: difference.observed, difference };
    return { step, observed: observed.map((line, at) => (agrees(line, actual[at] ?? '') ? (actual[at] ?? '') : line)) };
  });
}

function linesOf({ step, observed, difference }: Entry): string[] {
  const lines = [step, ...observed.map((line) => OBSERVED + line)];
  if (!difference) return lines;
  const instead = difference.observed.map((line) => `${ON_LEVERET}<- ${line}`);
  return [...lines, `${ON_LEVERET}differs: ${difference.reason}`, ...instead];
}

function readLine(line: string, transcript: Transcript): void {
  const entry = transcript.at(-1);
  const after = (prefix: string): string | undefined =>
    line.startsWith(prefix) ? line.slice(prefix.length) : undefined;
  const observed = after(OBSERVED);
  const reason = after(`${ON_LEVERET}differs: `);
  const instead = after(`${ON_LEVERET}<- `);
  if (entry && observed) entry.observed.push(observed);
  else if (entry && reason) entry.difference = { reason, observed: [] };
  else if (entry && instead) entry.difference?.observed.push(instead);
  else transcript.push({ step: line, observed: [] });
}
