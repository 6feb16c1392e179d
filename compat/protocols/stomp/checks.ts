import { deepStrictEqual } from 'node:assert';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createRequire } from 'node:module';
import type { AddressInfo } from 'node:net';
import { fileURLToPath } from 'node:url';
import { chromium } from 'playwright-core';
import { PYTHON, prerequisite, run } from '../../program.ts';
import { check, failed, passed } from '../../report.ts';
import type { Endpoints, ProtocolChecks } from '../checks.ts';
import { StompClient } from './client.ts';

const SCENARIOS = ['work_queue', 'durable_topic', 'transactions', 'rpc'];
const IN_FLIGHT = 50;

const source = (file: string): string => fileURLToPath(new URL(file, import.meta.url));

async function useBrowser({ host, ports }: Endpoints): Promise<void> {
  // The page comes from this machine, so its origin may open a WebSocket.
  const site = createServer((_request, response) => response.end('<!doctype html>')).listen(0, host);
  await once(site, 'listening');
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? '/usr/bin/chromium' });
  try {
    const page = await browser.newPage();
    await page.goto(`http://${host}:${(site.address() as AddressInfo).port}`);
    await page.addScriptTag({ path: createRequire(import.meta.url).resolve('@stomp/stompjs') });
    await page.addScriptTag({ path: source('in-browser.js') });
    deepStrictEqual(await page.evaluate(`useStomp('ws://${host}:${ports['web-stomp']}/ws')`), {
      version: '1.2',
      text: ['grüß 🐇', 'a:b\nc', 'true'],
      binary: [0, 255, 128],
      largeLength: 500_000,
      transaction: 'committed',
      outlivedHeartbeats: true,
    });
  } finally {
    await browser.close();
    site.close();
  }
}

export const stompChecks: ProtocolChecks = {
  flags: ['--stomp-port', '0', '--web-stomp-port', '0'],

  async *clients(endpoints) {
    await prerequisite('stomp.py', [...PYTHON, '-c', 'import stomp']);
    for (const version of ['1.0', '1.1', '1.2']) {
      for (const scenario of version === '1.2' ? [...SCENARIOS, 'heart_beats'] : SCENARIOS) {
        const command = [
          ...PYTHON,
          source('with_stomp_py.py'),
          String(endpoints.ports.stomp),
          version,
          scenario,
        ] as const;
        // An inherited PYTHONOPTIMIZE would strip the assertions.
        const { ok, transcript } = await run(command, { env: { PYTHONOPTIMIZE: '' } });
        const title = `stomp.py, STOMP ${version}: ${scenario.replaceAll('_', ' ')}`;
        yield ok ? passed(title) : failed(title, transcript);
      }
    }
    yield await check('@stomp/stompjs in Chromium: text, bytes, nack, a transaction, heart-beats', () =>
      useBrowser(endpoints),
    );
  },

  async publishUntilKilled({ ports }, label, onAcknowledged) {
    const client = await StompClient.dial(ports.stomp).connect();
    let count = 0;
    const send = (): void => {
      const body = `${label} ${count++}`;
      client.write('SEND', { destination: '/topic/orders', persistent: true, receipt: body }, body);
    };
    for (let sent = 0; sent < IN_FLIGHT; sent++) send();
    for (;;) {
      onAcknowledged((await client.next('RECEIPT')).headers['receipt-id']);
      send();
    }
  },
};
