// JSON that keeps every digit of a 64-bit integer. The console uses it too, so it imports nothing.

/** Matches an escape, a quote or a long number, which is enough to tell JSON numbers from digits inside strings. */
const TOKEN = /\\.|"|-?\d[\d.eE+-]{15,}/g;
const LONG_INTEGER = /^-?\d{16,20}$/;

/** As `JSON.parse`, but an integer of up to 20 digits that a number would round becomes a bigint. */
export function parseExactJson(text: string): unknown {
  const rounded: unknown = JSON.parse(text);
  if (!/\d{16}/.test(text)) return rounded;
  // Such integers pass through JSON.parse as strings, with a random prefix that the input cannot forge.
  const prefix = `${crypto.getRandomValues(new Uint32Array(4)).join('-')}:`;
  let inString = false;
  const marked = text.replace(TOKEN, (token) => {
    if (token === '"') inString = !inString;
    return inString || !LONG_INTEGER.test(token) || Number.isSafeInteger(Number(token)) ? token : `"${prefix}${token}"`;
  });
  if (marked === text) return rounded;
  return JSON.parse(marked, (_name, value: unknown) =>
    typeof value === 'string' && value.startsWith(prefix) ? BigInt(value.slice(prefix.length)) : value,
  );
}

/** As `parseExactJson`, but returns undefined for text that is not JSON. */
export function parseIfJson(text: string): unknown {
  try {
    return parseExactJson(text);
  } catch {
    return undefined;
  }
}

/** As `JSON.stringify` for plain data, with bigints as integers. NaN and the infinities become strings. */
export function exactJsonOf(value: unknown): string {
  if (typeof value === 'bigint') return String(value);
  if (typeof value === 'number') return numberText(value);
  if (Array.isArray(value)) return `[${value.map(exactJsonOf).join(',')}]`;
  if (typeof value !== 'object' || value === null) return JSON.stringify(value ?? null);
  const members = Object.entries(value).filter(([, member]) => member !== undefined);
  return `{${members.map(([name, member]) => `${JSON.stringify(name)}:${exactJsonOf(member)}`).join(',')}}`;
}

function numberText(value: number): string {
  if (!Number.isFinite(value)) return `"${value}"`;
  if (Object.is(value, -0)) return '-0.0';
  // Without an exponent, a large double would be parsed as an exact integer with wrong last digits.
  return Math.abs(value) > Number.MAX_SAFE_INTEGER ? value.toExponential() : String(value);
}
