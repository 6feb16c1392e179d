import { type ConfirmChannel, connect } from 'amqplib';
import { type BrowserContext, chromium, type Locator, type Page } from 'playwright-core';
import { test as base, expect, onTestFinished } from 'vitest';
import { type Launched, type LaunchOptions, launch } from '../../../src/server/launch.ts';
import type { CuttingProxy } from './cutting-proxy.ts';
import { CHROMIUM } from './prepare.ts';

/** Longer than the console's longest rest between two polls. */
const PATIENCE_MS = 40_000;

const POLL_INTERVAL_MS = 2000;

/** `[type, text]` chooses the type outright. */
type Pairs = Record<string, string | number | bigint | boolean | [type: string, text: string]>;
type Fields = Record<string, string | Pairs>;

async function fillPairs(group: Locator, pairs: Pairs): Promise<void> {
  const removers = group.getByRole('button', { name: /^Remove/ });
  await group.waitFor();
  for (let left = await removers.count(); left > 0; left--) await removers.first().click();
  for (const [index, [name, value]] of Object.entries(pairs).entries()) {
    const usual = { string: 'text', bigint: 'number' }[typeof value as string] ?? typeof value;
    const [type, text] = Array.isArray(value) ? value : [usual, String(value)];
    const control = (label: string) => group.getByLabel(`${label} ${index + 1}`, { exact: true });
    await group.getByRole('button', { name: /^Add to/ }).click();
    await control('Name').fill(name);
    if (await control('Type').isEnabled()) await control('Type').selectOption(type);
    await (type === 'boolean' ? control('Value').selectOption(text) : control('Value').fill(text));
  }
}

/** Someone at a browser, with a broker of their own and an AMQP client of it. */
export class Desk {
  constructor(
    readonly broker: Launched,
    readonly page: Page,
    readonly channel: ConfirmChannel,
    readonly home: string,
  ) {}

  async logIn(route: string, username = 'guest', password = 'guest'): Promise<void> {
    await this.page.goto(`${this.home}#/${route}`);
    await this.fill({ Username: username, Password: password });
    await this.press('Log in');
  }

  async open(route: string): Promise<void> {
    await this.page.goto(`${this.home}#/${route}`);
  }

  /** A table fills a field of pairs, in place of what it has. Each value's type is that of the JavaScript value. */
  async fill(fields: Fields, within: Page | Locator = this.page): Promise<void> {
    for (const [label, value] of Object.entries(fields)) {
      if (typeof value === 'string') await within.getByLabel(label, { exact: true }).fill(value);
      else await fillPairs(within.getByRole('group', { name: label, exact: true }), value);
    }
  }

  /** Keeps the page's requests to these addresses from the broker, until the returned function is called. */
  async holdRequests(url: RegExp): Promise<() => void> {
    let release = (): void => {};
    const released = new Promise<void>((resolve) => {
      release = resolve;
    });
    // The page may have given the request up by then.
    await this.page.route(url, (route) => released.then(() => route.continue()).catch(() => {}));
    return release;
  }

  /** Calls the HTTP API as `guest`, as someone else might while the page is open. */
  async api(method: string, path: string, body?: object): Promise<void> {
    const response = await fetch(`${this.home}api/${path}`, {
      method,
      headers: { authorization: `Basic ${btoa('guest:guest')}` },
      body: body && JSON.stringify(body),
    });
    expect(response.ok, await response.text()).toBe(true);
  }

  /** Lets time pass in the page, so that it polls, or gives up on a request, without the test waiting for that. */
  async skip(ms = POLL_INTERVAL_MS): Promise<void> {
    await this.page.clock.fastForward(ms);
  }

  press(name: string): Promise<void> {
    return this.page.getByRole('button', { name, exact: true }).click();
  }

  follow(name: string): Promise<void> {
    return this.page.getByRole('link', { name, exact: true }).first().click();
  }

  /** Opens a dialog, fills it in and confirms it. */
  async submit(action: string, fields: Fields = {}): Promise<void> {
    await this.press(action);
    const dialog = this.page.getByRole('dialog');
    await this.fill(fields, dialog);
    await dialog.locator('[type=submit]').click();
  }

  /** Also waits for the dialog to close, which it does on success. */
  async act(action: string, fields: Fields = {}): Promise<void> {
    await this.submit(action, fields);
    await this.page.getByRole('dialog').waitFor({ state: 'detached' });
  }

  /** Waits until that part of the page says so. */
  async sees(text: string | RegExp, selector = 'body'): Promise<void> {
    await expect.poll(async () => (await this.page.locator(selector).allInnerTexts()).join('\n')).toMatch(text);
  }

  /** Waits until these are the texts of all that the selector finds. */
  async lists(selector: string, texts: string[]): Promise<void> {
    await expect.poll(() => this.page.locator(selector).allTextContents()).toEqual(texts);
  }

  async send(exchange: string, key: string, body: string | Buffer, options = {}): Promise<void> {
    this.channel.publish(exchange, key, Buffer.from(body), options);
    await this.channel.waitForConfirms();
  }

  async take(queue: string) {
    const message = await this.channel.get(queue);
    if (!message) throw new Error(`The queue ${queue} is empty`);
    return message;
  }

  async depthOf(queue: string): Promise<number> {
    return (await this.channel.checkQueue(queue)).messageCount;
  }
}

/** Whatever else it checks, a test fails on a script error, a breach of the CSP, or a request to anywhere else. */
export async function deskAt(
  browser: BrowserContext,
  options: LaunchOptions = {},
  proxy?: CuttingProxy,
): Promise<Desk> {
  const broker = await launch({ keepsDefaultUser: true, port: 0, httpPort: 0, ...options });
  const { origin } = new URL((await proxy?.listenFor(broker.httpUrl as string)) ?? (broker.httpUrl as string));
  const home = `${origin}${options.http?.pathPrefix ?? ''}/`;
  const connection = await connect(broker.url, { clientProperties: { connection_name: 'test-client' } });
  // The broker closes it, at the latest when the test ends.
  connection.on('error', () => {});

  const page = await browser.newPage();
  page.setDefaultTimeout(PATIENCE_MS);
  const faults: string[] = [];
  page.on('pageerror', (error) => faults.push(String(error)));
  page.on('console', (line) => /Content.Security.Policy|Trusted/i.test(line.text()) && faults.push(line.text()));
  page.on('request', (request) => new URL(request.url()).origin === origin || faults.push(request.url()));
  onTestFinished(async () => {
    await page.close();
    await broker.close();
    expect(faults).toEqual([]);
  });
  return new Desk(broker, page, await connection.createConfirmChannel(), home);
}

export const test = base
  // biome-ignore lint/correctness/noEmptyPattern: vitest reads what a fixture needs from this pattern.
  .extend('browser', { scope: 'worker' }, async ({}, { onCleanup }) => {
    const browser = await chromium.launch({ executablePath: CHROMIUM, args: ['--disable-gpu'] });
    onCleanup(() => browser.close());
    // Tests can share a window, which is slow to open: each has its own tab and origin.
    const window = await browser.newContext({ viewport: { width: 1280, height: 800 }, reducedMotion: 'reduce' });
    // The clock runs on by itself, and `Desk.skip` can put it forward.
    await window.clock.install();
    await window.newPage();
    return window;
  })
  .extend('desk', ({ browser }) => deskAt(browser));
