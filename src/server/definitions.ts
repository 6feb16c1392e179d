import type { Document } from '../core/definitions/document.ts';

/** Takes an object, or the path of a file or a folder. The parser is loaded only if there are definitions. */
export async function readDocuments(definitions: object | string | undefined): Promise<Document[]> {
  if (definitions === undefined) return [];
  const [{ documentOf }, { readSources }] = await Promise.all([
    import('../core/definitions/document.ts'),
    import('../core/definitions/files.ts'),
  ]);
  return (typeof definitions === 'string' ? await readSources(definitions) : [{ json: definitions }]).map(documentOf);
}
