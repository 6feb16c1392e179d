// Turns settings in Erlang terms into the entries that rabbitmq.conf would give for them.
import { InvalidInput } from '../../../runtime/invalid-input.ts';
import type { Entry } from '../layers.ts';
import { hasKeys, keyOf, pathOf } from './names.ts';
import { isScalar, pairOf, pairsOf, parseTerm, type Term } from './terms.ts';

type Form = (key: string, term: Term) => Entry[];

/** The settings whose shape differs from that of their keys. */
const FORMS: [key: RegExp, form: Form][] = [
  [/^(mqtt\.|stomp\.)?listeners\.(tcp|ssl)$/, (key, term) => listOrNone(key, term, endpointOf)],
  [/^management\.cors\.allow_origins$/, (key, term) => listOrNone(key, term, (item) => textOf(key, item))],
  [
    /^stomp\.default_user$/,
    (key, term) => (isEmptyList(term) ? [entry(key, 'none', term)] : plainEntries(key, key, term)),
  ],
  [/^loopback_users$/, (key, term) => replacing(key, [entry(key, 'none', term), ...flags(key, term)])],
  [
    /^default_user_tags$/,
    (key, term) => replacing(key, [entry(`${key}.administrator`, 'false', term), ...flags(key, term)]),
  ],
  [/^default_permissions$/, (key, term) => positional(key, term, ['configure', 'write', 'read'])],
  [/^default_consumer_prefetch$/, (key, term) => positional(key, term, ['global', 'count'])],
  [/^default_users\..*\.tags$/, (key, term) => [entry(key, textsOf(key, term).join(), term)]],
  [/^vm_memory_high_watermark$/, (key, term) => watermark(key, term, 'relative')],
  [/^disk_free_limit$/, (key, term) => watermark(key, term, 'absolute')],
  [/^(management\.)?load_definitions$/, (key, term) => (isNone(term) ? [] : [whole(key, term)])],
  [/^auth_mechanisms$/, (key, term) => numbered(key, term, entriesAt)],
  [/^(http_dispatch\.)?auth_backends$/, (key, term) => numbered(key, term, backend)],
  [/^auth_cache\.cached_backend$/, backend],
  [/^auth_oauth2\.(.*\.)?scope_aliases$/, scopeAliases],
  [/^auth_oauth2\.(.*\.)?signing_keys\./, signingKey],
  [/^server_properties$/, (key, term) => itemsOf(key, term).map((item) => serverProperty(key, item))],
  [/^message_interceptors$/, (key, term) => itemsOf(key, term).flatMap((item) => interceptor(key, item))],
  [/^incoming_message_interceptors$/, (_, term) => entriesAt('message_interceptors.incoming', term)],
  [/\.ciphers$/, (key, term) => numbered(key, term, (key, item) => [entry(key, cipherOf(key, item), item)])],
  [/^config_entry_decoder\.passphrase$/, passphrase],
  [
    /^log\.(console|file)\.formatter$/,
    (key, term) => [entry(key, /json/.test(moduleOf(term)) ? 'json' : 'plaintext', term)],
  ],
  [/\.(ip|ifaddr)$/, (key, term) => [entry(key, addressOf(key, term), term)]],
];

/** The entries of a rabbitmq.config or an advanced.config. */
export function entriesOfErlangFile(source: string, path: string): Entry[] {
  const shape = 'a list like [{rabbit, [{heartbeat, 60}]}]';
  return namedIn(
    parseTerm(source, (line) => `${path}:${line}`),
    shape,
  ).flatMap(([application, settings]) =>
    namedIn(settings, shape).flatMap(([name, term]) => entriesOfSetting(application, name, term)),
  );
}

export function entriesOfSetting(application: string, name: string, term: Term): Entry[] {
  const path = pathOf(application, name);
  return hasKeys(application) ? entriesAt(path, term) : [whole(path, term)];
}

function entriesAt(path: string, term: Term): Entry[] {
  const key = keyOf(path);
  const form = FORMS.find(([pattern]) => pattern.test(key))?.[1];
  return form ? form(key, term) : plainEntries(path, key, term);
}

function plainEntries(path: string, key: string, term: Term): Entry[] {
  if (key.startsWith('log.') && pairsOf(term)?.length === 0) return [];
  if (/^web_(mqtt|stomp)\.tcp_config$/.test(path) && isEmptyList(term))
    return replacing(key, [entry(`${key}.listener`, 'none', term)]);
  if (term.kind !== 'list' || term.items.length === 0) return [whole(key, term)];
  if (term.items.every(isScalar)) return numbered(key, term, entriesAt);
  // In a list of options, a bare name stands for `{name, true}`.
  return term.items.flatMap((item) => {
    const pair = pairOf(item);
    if (pair) return entriesAt(`${path}.${pair[0]}`, pair[1]);
    return isScalar(item) ? entry(`${key}.${item.text}`, 'true', item) : whole(key, item);
  });
}

const entry = (key: string, value: string, { place }: Term): Entry => ({ key, value, place, erlang: 'value' });

function whole(key: string, term: Term): Entry {
  const value = plainText(term);
  if (value !== undefined) return entry(key, value, term);
  return { ...entry(key, '', term), erlang: isEmptyList(term) ? 'empty' : 'compound' };
}

function plainText(term: Term): string | undefined {
  const [tag, inner] = pairOf(term) ?? [];
  if (tag === 'encrypted' && inner) return `encrypted:${plainText(inner)?.replace(/^encrypted:/, '')}`;
  return isScalar(term) ? term.text : undefined;
}

function mustBe(key: string, term: Term, wanted: string): never {
  throw new InvalidInput(`${term.place}: ${key} must be ${wanted}`);
}

const textOf = (key: string, term: Term): string => plainText(term) ?? mustBe(key, term, 'text, a name or a number');
const itemsOf = (key: string, term: Term): Term[] => (isScalar(term) ? mustBe(key, term, 'a list') : term.items);
const textsOf = (key: string, term: Term): string[] => itemsOf(key, term).map((item) => textOf(key, item));
const isEmptyList = (term: Term): boolean => term.kind === 'list' && term.items.length === 0;
const isNone = (term: Term): boolean => term.kind === 'atom' && /^(none|undefined)$/.test(term.text);
const moduleOf = (term: Term): string => pairOf(term)?.[0] ?? plainText(term) ?? '';

function namedIn(term: Term, wanted: string): [name: string, value: Term][] {
  const faulty = term.kind === 'list' ? term.items.find((item) => !pairOf(item)) : undefined;
  return pairsOf(term) ?? mustBe('this', faulty ?? term, wanted);
}

/** An Erlang setting replaces every earlier entry under its key. */
const replacing = (key: string, entries: Entry[]): Entry[] =>
  entries.map((entry, index) => (index === 0 ? { ...entry, replaces: key } : entry));

function numbered(key: string, term: Term, form: Form): Entry[] {
  const items = itemsOf(key, term);
  if (items.length === 0) mustBe(key, term, 'a list that is not empty');
  return replacing(
    key,
    items.flatMap((item, index) => form(`${key}.${index + 1}`, item)),
  );
}

function listOrNone(key: string, term: Term, show: (item: Term) => string): Entry[] {
  if (itemsOf(key, term).length === 0) return replacing(key, [entry(key, 'none', term)]);
  return numbered(key, term, (key, item) => [entry(key, show(item), item)]);
}

function flags(key: string, term: Term): Entry[] {
  const names = textsOf(key, term);
  if (names.some((name) => name.startsWith('encrypted:'))) mustBe(key, term, 'a list of names that are not encrypted');
  return names.map((name) => entry(`${key}.${name}`, 'true', term));
}

function positional(key: string, term: Term, names: string[]): Entry[] {
  const values = textsOf(key, term);
  if (values.length !== names.length) mustBe(key, term, `${names.length} values: ${names.join(', ')}`);
  return values.map((value, index) => entry(`${key}.${names[index]}`, value, term));
}

function addressOf(key: string, term: Term): string {
  if (isScalar(term)) return { loopback: '127.0.0.1', any: '0.0.0.0' }[term.text] ?? term.text;
  const parts = textsOf(key, term);
  if (parts.length === 8) return parts.map((part) => Number(part).toString(16)).join(':');
  return parts.length === 4 ? parts.join('.') : mustBe(key, term, 'an address');
}

/** A port, `{Address, Port}` or `{Address, Port, Family}`. */
function endpointOf(term: Term): string {
  if (isScalar(term)) return term.text;
  const [address, port] = term.items;
  if (!address || !port) mustBe('a listener', term, 'a port, or {"address", port}');
  const host = addressOf('a listener', address);
  return `${host === 'auto' ? '' : `${host}:`}${textOf('a port', port)}`;
}

/** OpenSSL's name for a suite, which Erlang may write as `{ecdhe_rsa, aes_256_gcm, aead, sha384}`. */
function cipherOf(key: string, term: Term): string {
  if (isScalar(term)) return term.text;
  const [exchange, cipher = '', mac, prf] = textsOf(key, term);
  const hash = cipher.startsWith('chacha') ? undefined : /^(aead|null)$/.test(mac ?? '') ? prf : mac;
  const parts = [exchange === 'rsa' ? undefined : exchange, cipher.replace('aes_', 'aes').replace('_cbc', ''), hash];
  return parts.filter(Boolean).join('-').replaceAll('_', '-').toUpperCase();
}

function watermark(key: string, term: Term, plainKind: string): Entry[] {
  const [tag, value] = pairOf(term) ?? [plainKind, term];
  return replacing(key, [entry(`${key}.${tag.replace('mem_', '')}`, textOf(key, value), term)]);
}

/** A module, or a pair of the one that logs in and the one that gives permissions. */
function backend(key: string, term: Term): Entry[] {
  const modules = isScalar(term) ? [entry(key, term.text, term)] : positional(key, term, ['authn', 'authz']);
  return modules.map((entry) => ({ ...entry, value: entry.value.replace(/^rabbit_auth_backend_/, '') }));
}

function scopeAliases(key: string, term: Term): Entry[] {
  return namedIn(term, 'a map from aliases to scopes').flatMap(([alias, scopes], index) => [
    entry(`${key}.${index + 1}.alias`, alias, scopes),
    entry(`${key}.${index + 1}.scope`, plainText(scopes) ?? textsOf(key, scopes).join(' '), scopes),
  ]);
}

/** rabbitmq.conf can only name a key's file. A key that is written out, in PEM or as a JWK, gets a name of its own. */
function signingKey(key: string, term: Term): Entry[] {
  const [kind, content] = pairOf(term) ?? mustBe(key, term, '{pem, …}, {pem_file, …}, {json, …} or {map, …}');
  if (kind === 'pem_file') return [entry(key, textOf(key, content), term)];
  const fields = pairsOf(content)?.map(([name, value]) => [name, plainText(value)]);
  const text = fields ? JSON.stringify(Object.fromEntries(fields)) : textOf(key, content);
  return [entry(key.replace('signing_keys', 'inline_signing_keys'), text, term)];
}

/** `{Name, Value}` or `{Name, Type, Value}`. */
function serverProperty(key: string, term: Term): Entry {
  const texts = textsOf(key, term);
  return texts.length < 2 ? mustBe(key, term, 'pairs') : entry(`${key}.${texts[0]}`, texts.at(-1) as string, term);
}

function interceptor(key: string, term: Term): Entry[] {
  const [module, given] = pairOf(term) ?? mustBe(key, term, 'pairs of a module and its options');
  const options = new Map(namedIn(given, 'a map of options'));
  const name = module.replace('rabbit_msg_interceptor_', 'set_header_');
  const outgoing = options.has('outgoing') ? [entry(`${key}.outgoing.timestamp.enabled`, 'true', term)] : [];
  if (name === 'set_header_timestamp' && !options.has('incoming')) return outgoing;
  const overwrite = textOf('overwrite', options.get('overwrite') ?? term);
  return [entry(`${key}.incoming.${name}.overwrite`, overwrite, term), ...outgoing];
}

function passphrase(key: string, term: Term): Entry[] {
  const [tag, path] = pairOf(term) ?? [];
  if (tag === 'file' && path) return [entry(`${key}_file`, textOf(key, path), term)];
  if (term.kind !== 'atom') return [entry(key, textOf(key, term), term)];
  return term.text === 'undefined' ? [] : mustBe(key, term, '<<"text">> or {file, "PATH"}. Leveret does not prompt');
}
