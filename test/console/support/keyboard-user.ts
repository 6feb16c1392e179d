import { launch, type Page } from 'puppeteer-core';
import { expect, onTestFinished } from 'vitest';
import { CHROMIUM, FIREFOX } from './prepare.ts';

const MAX_TABS = 80;

/** Firefox asks Mozilla's servers for many things. With these it can reach only an address that is given in digits. */
const FIREFOX_OFFLINE = {
  'network.dns.disabled': true,
  'network.trr.mode': 5,
  'network.proxy.type': 0,
  'network.captive-portal-service.enabled': false,
  'network.connectivity-service.enabled': false,
};

const BROWSERS = {
  chromium: { browser: 'chrome', executablePath: CHROMIUM, args: ['--no-sandbox', '--disable-gpu'] },
  firefox: { browser: 'firefox', executablePath: FIREFOX, extraPrefsFirefox: FIREFOX_OFFLINE },
};

const FOCUSED_NAME = `(({ ariaLabel, labels, textContent, tagName }) =>
  tagName === 'BODY' || tagName === 'MAIN' ? '' : (ariaLabel ?? labels?.[0]?.textContent ?? textContent).trim()
)(document.activeElement)`;

/** Someone who has no mouse. Puppeteer drives the browser, because Playwright cannot drive a stock Firefox. */
export class KeyboardUser {
  private constructor(readonly page: Page) {}

  /** The test fails on a script error, and on a request to any other origin. */
  static async at(home: string, browserName: keyof typeof BROWSERS, width: number, timeZone: string) {
    const browser = await launch({
      ...BROWSERS[browserName],
      acceptInsecureCerts: true,
      defaultViewport: { width, height: 800 },
      env: { ...process.env, TZ: timeZone },
      timeout: 90_000,
    });
    const faults: string[] = [];
    onTestFinished(async () => {
      await browser.close();
      expect(faults).toEqual([]);
    });
    const page = await browser.newPage();
    page.on('pageerror', (error) => faults.push(String(error)));
    page.on('request', (request) => request.url().startsWith(home) || faults.push(request.url()));
    await page.goto(home);
    return new KeyboardUser(page);
  }

  /** A line break presses Enter. */
  async type(text: string): Promise<void> {
    await this.page.keyboard.type(text);
  }

  /** Goes to a page by its shortcut. */
  async goTo(key: string, title: string): Promise<void> {
    await this.tabTo(/./, 'a, button');
    await this.type(`g${key}`);
    await this.sees(title, 'h1');
  }

  /** Presses Tab until the control with this name has the focus. */
  async tabTo(name: string | RegExp, selector = '*'): Promise<void> {
    const passed: string[] = [];
    while (passed.length < MAX_TABS) {
      const [focused, fits] = await this.page.evaluate(
        `[${FOCUSED_NAME}, document.activeElement.matches(${JSON.stringify(selector)})]`,
      );
      if (fits && (typeof name === 'string' ? focused === name : name.test(focused))) return;
      passed.push(focused);
      await this.page.keyboard.press('Tab');
    }
    throw new Error(`Tab does not reach ${name}, but: ${passed.join(' | ')}`);
  }

  async press(name: string): Promise<void> {
    await this.tabTo(name);
    await this.page.keyboard.press('Enter');
  }

  /** Typing into a list of choices picks the one that starts so. */
  async fill(fields: Record<string, string>): Promise<void> {
    for (const [label, text] of Object.entries(fields)) {
      await this.tabTo(label);
      await this.type(text);
    }
  }

  async openDialog(button: string): Promise<void> {
    await this.sees(button, 'main button');
    await this.press(button);
    await this.sees(/./, 'dialog form');
  }

  /** Submits the open dialog, and waits for it to close. */
  async confirm(): Promise<void> {
    await this.tabTo(/./, 'dialog [type=submit]');
    await this.page.keyboard.press('Enter');
    await this.sees(/^$/, 'dialog');
  }

  /** Waits until that part of the page says so, and checks that nothing is wider than the window. */
  async sees(text: string | RegExp, selector: string): Promise<void> {
    const texts = `[...document.querySelectorAll(${JSON.stringify(selector)})]
      .map((element) => element.innerText ?? element.textContent).join('\\n')`;
    await expect.poll(() => this.page.evaluate(texts)).toMatch(text);
    const tooWide = `[...document.querySelectorAll('html, dialog')].some((box) => box.scrollWidth > box.clientWidth)`;
    expect(await this.page.evaluate(tooWide), `too wide, with ${text}`).toBe(false);
  }
}
