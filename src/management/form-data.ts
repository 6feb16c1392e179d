// Reads multipart/form-data by RFC 2046 and 7578. Node's own reader refuses much that is valid: a name without quotes,
// as .NET sends it, a preamble, padding after a boundary, and parameters in another order.

const BLANK_LINE = '\r\n\r\n';
const MAX_PARTS = 100;
const MAX_HEADER_BYTES = 16 * 1024;

export const isFormData = (contentType: string): boolean => /^\s*multipart\/form-data\s*(;|$)/i.test(contentType);

/** Returns undefined if none of the first parts has this name, or if that part is cut short. */
export function formPart(body: Uint8Array, contentType: string, name: string): Buffer | undefined {
  const boundary = parameterOf(contentType, 'boundary');
  if (!boundary) return undefined;
  const bytes = Buffer.from(body.buffer, body.byteOffset, body.length);
  const delimiter = `\r\n--${boundary}`;
  // A boundary at the very start has no line break before it.
  let start = bytes.indexOf(delimiter.slice(2));
  for (let count = 0; start !== -1 && count < MAX_PARTS; count++) {
    const end = bytes.indexOf(delimiter, start + 1);
    if (end === -1) return undefined;
    const part = bytes.subarray(start, end);
    const headersEnd = part.subarray(0, MAX_HEADER_BYTES).indexOf(BLANK_LINE);
    if (headersEnd !== -1 && nameIn(part.toString('latin1', 0, headersEnd)) === name) {
      return part.subarray(headersEnd + BLANK_LINE.length);
    }
    start = end;
  }
  return undefined;
}

function nameIn(headers: string): string | undefined {
  const unfolded = headers.replace(/\r\n[ \t]/g, ' ');
  return parameterOf(/^content-disposition:(.*)$/im.exec(unfolded)?.[1] ?? '', 'name');
}

function parameterOf(header: string, wanted: string): string | undefined {
  for (const [, name = '', quoted, bare] of header.matchAll(/;\s*([\w*-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^;\s]*))/g)) {
    if (name.toLowerCase() === wanted) return quoted?.replace(/\\(.)/g, '$1') ?? bare;
  }
  return undefined;
}
