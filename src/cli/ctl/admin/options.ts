// The options of both generations of rabbitmqadmin, from its command line, its variables and its configuration file.
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { InvalidInput } from '../../../runtime/invalid-input.ts';
import { readBytes } from '../../../runtime/read-bytes.ts';
import { linesOf, textOf } from '../../../runtime/text-file.ts';
import type { Environment } from '../../../server/config/conf-file.ts';

interface OptionSpec {
  readonly help: string;
  readonly short?: string;
  readonly isFlag?: true;
  /** Other spellings, with `_` for `-`. */
  readonly aliases?: string[];
  /** Version 2's variable, without `RABBITMQADMIN_`. */
  readonly variable?: string;
}

const SPECS = {
  host: { short: 'H', aliases: ['hostname'], variable: 'TARGET_HOST', help: 'the host (default: localhost)' },
  port: { short: 'P', variable: 'TARGET_PORT', help: 'the HTTP port (default: 15672)' },
  base_uri: { short: 'U', variable: 'BASE_URI', help: 'the scheme, host, port and login in one' },
  path_prefix: { variable: 'API_PATH_PREFIX', help: 'what comes before /api' },
  vhost: { short: 'V', variable: 'TARGET_VHOST', help: 'the vhost (default: all for a list, and otherwise /)' },
  declare_vhost: { help: 'the default vhost of everything but lists' },
  username: { short: 'u', variable: 'USERNAME', help: 'the user (default: guest)' },
  password: { short: 'p', variable: 'PASSWORD', help: 'the password (default: guest)' },
  config: { short: 'c', variable: 'CONFIG_FILE_PATH', help: 'a file of options (default: ~/.rabbitmqadmin.conf)' },
  node: { short: 'N', variable: 'NODE_ALIAS', help: "that file's section (default: default)" },
  ssl: { short: 's', isFlag: true, aliases: ['use_tls', 'tls'], variable: 'USE_TLS', help: 'use HTTPS' },
  ssl_ca_cert_file: { aliases: ['tls_ca_cert_file', 'ca_certificate_bundle_path'], help: 'the authorities to trust' },
  ssl_cert_file: { aliases: ['tls_cert_file', 'client_certificate_file_path'], help: "the client's certificate" },
  ssl_key_file: { aliases: ['tls_key_file', 'client_private_key_file_path'], help: "the client's key" },
  ssl_disable_hostname_verification: { isFlag: true, help: 'accept a certificate for another name' },
  ssl_insecure: { short: 'k', isFlag: true, aliases: ['insecure'], help: 'accept any certificate' },
  request_timeout: { short: 't', aliases: ['timeout'], help: 'how many seconds to wait (default: 120)' },
  format: { short: 'f', help: 'table, tsv, long, kvp, bash, raw_json or pretty_json' },
  non_interactive: { isFlag: true, variable: 'NON_INTERACTIVE_MODE', help: 'print rows as tsv, with no header' },
  sort: { short: 'S', help: 'the column to sort by' },
  sort_reverse: { short: 'R', isFlag: true, help: 'sort downwards' },
  depth: { short: 'd', help: 'how many levels of fields a table shows (default: 1)' },
  quiet: { short: 'q', isFlag: true, variable: 'QUIET_MODE', help: 'print no status lines' },
  idempotently: { isFlag: true, help: 'succeed if what is to be deleted does not exist' },
  version: { isFlag: true, help: 'print the version' },
  help: { short: 'h', isFlag: true, help: 'print this' },
} satisfies Record<string, OptionSpec>;

export type OptionName = keyof typeof SPECS;
export const OPTIONS: Record<OptionName, OptionSpec> = SPECS;

/** A flag that is set is `'true'`. */
export type AdminOptions = Partial<Record<OptionName, string>>;

const NAMES = Object.keys(OPTIONS) as OptionName[];

export function optionNamed(name: string): OptionName | undefined {
  return NAMES.find((known) => known === name || OPTIONS[known].aliases?.includes(name));
}

/** The command line wins over the variables, and they win over the file. */
export async function withDefaults(given: AdminOptions, env: Environment): Promise<AdminOptions> {
  const variables = NAMES.map((name) => [name, env[`RABBITMQADMIN_${OPTIONS[name].variable}`]]);
  const options: AdminOptions = { ...Object.fromEntries(variables.filter(([, value]) => value)), ...given };
  const path = options.config ?? join(env.HOME || homedir(), '.rabbitmqadmin.conf');
  const text = options.config === undefined && !existsSync(path) ? '' : textOf(await readBytes(path));
  const { node = 'default' } = options;
  const sections = sectionsOf(text, path);
  if (node !== 'default' && !sections.has(node)) throw new InvalidInput(`${path} has no section '${node}'`);
  return { ...sections.get('DEFAULT'), ...sections.get(node), ...options };
}

/** Reads what version 1's INI files and version 2's TOML files have in common: sections of single values. */
function sectionsOf(text: string, path: string): Map<string, AdminOptions> {
  const sections = new Map<string, AdminOptions>();
  let section: AdminOptions | undefined;
  for (const [index, line] of linesOf(text).entries()) {
    if (/^\s*([#;]|$)/.test(line)) continue;
    const [, title] = /^\s*\[\s*"?(.*?)"?\s*\]\s*([#;].*)?$/.exec(line) ?? [];
    const [, key, value = ''] = /^\s*([\w-]+)\s*[=:](.*)$/.exec(line) ?? [];
    if (title !== undefined) {
      section = sections.get(title) ?? {};
      sections.set(title, section);
    } else if (section && key !== undefined) {
      const name = optionNamed(key.toLowerCase().replaceAll('-', '_'));
      if (name) section[name] = OPTIONS[name].isFlag ? String(/^true\b/i.test(value.trim())) : unquoted(value.trim());
    } else {
      // The line is not quoted, because it may hold a password.
      throw new InvalidInput(`${path}, line ${index + 1}: this must be a [section], or a key = value within one`);
    }
  }
  return sections;
}

function unquoted(value: string): string {
  const [, double, single] = /^(?:"((?:[^"\\]|\\.)*)"|'([^']*)')\s*(#.*)?$/.exec(value) ?? [];
  return double?.replace(/\\(["\\])/g, '$1') ?? single ?? value;
}
