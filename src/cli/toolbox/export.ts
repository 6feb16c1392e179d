import { errorText } from '../../runtime/startup-error.ts';
import { openOutput } from '../output-file.ts';
import type { Flags } from './flags.ts';
import type { Outcome } from './outcome.ts';
import { Search } from './search.ts';
import { messagesOf, say, warn } from './words.ts';

const START_OF_EXPORT = /^\{"vhost":".*,"exchange":".*,"routing_key":"/;

export async function exportTo(name: string, file: string, flags: Flags): Promise<Outcome> {
  const search = new Search<string>(name, flags);
  await save(search, file, flags).catch((error) => {
    const isPartial = file === '-' && search.found > 0;
    throw new Error(`${isPartial ? 'the export is incomplete' : 'nothing was exported'}: ${errorText(error)}`);
  });
  const { found, subject, shortcomings } = search;
  const done = `Exported ${messagesOf(found)} from ${subject}`;
  if (file === '-') warn(`${done}.`, ...shortcomings);
  else say(`${done} to ${file}.`, ...shortcomings);
  return shortcomings.length > 0 ? 'incomplete' : 'done';
}

async function save(search: Search<string>, file: string, { replace }: Flags): Promise<void> {
  const output = await openOutput(file, (start) => {
    if (!START_OF_EXPORT.test(start.toString())) return 'exists, and is not an earlier export';
    // It may be the only copy of messages that were deleted since.
    return replace ? undefined : 'is an earlier export. Give another name, or --replace';
  });
  try {
    for await (const lines of search.pages('export'))
      await output.write(Buffer.from(lines.map((line) => `${line}\n`).join('')));
    await output.commit();
  } finally {
    await output.close();
  }
}
