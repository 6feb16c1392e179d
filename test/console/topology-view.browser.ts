import { expect } from 'vitest';
import { type Desk, deskAt, test } from './support/desk.ts';
import { refresh } from './support/refresh.ts';

/** Each service has a dead-letter exchange, and consumers that are bound to everybody's events. */
function servicesOf(count: number, consumersEach: number) {
  const services = Array.from({ length: count }, (_, index) => `service${index}`);
  const consumers = services.flatMap((service, index) =>
    Array.from({ length: consumersEach }, (_, each) => ({
      name: `order-${service}.payment-settled-${each}.notifications.consumer.v1`,
      source: `${services[(index + each) % count]}.events`,
      deadLetters: `${service}.dead-letters`,
    })),
  );
  const common = { vhost: '/', durable: true };
  return {
    exchanges: services
      .flatMap((service) => [`${service}.events`, `${service}.dead-letters`])
      .map((name) => ({ ...common, name, type: 'topic' })),
    queues: consumers.map(({ name, deadLetters }) => {
      return { ...common, name, arguments: { 'x-dead-letter-exchange': deadLetters } };
    }),
    bindings: consumers.map(({ name, source }) => {
      return { vhost: '/', source, destination: name, destination_type: 'queue', routing_key: 'payment.settled.#' };
    }),
  };
}

async function pictureAt(browser, definitions = servicesOf(3, 20)): Promise<Desk> {
  const desk = await deskAt(browser, { definitions });
  await desk.logIn('topology');
  await desk.page.locator('.picture').waitFor();
  return desk;
}

const boundsOf = ({ page }: Desk, selector: string) =>
  page.locator(selector).evaluateAll((all) => all.map((each) => each.getBoundingClientRect().toJSON()));
const frameOf = async (desk: Desk) => (await boundsOf(desk, '.picture'))[0];
const isInside = (inner, outer) =>
  inner.left >= outer.left && inner.right <= outer.right && inner.top >= outer.top && inner.bottom <= outer.bottom;
const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
const near = (value: number) => expect.toSatisfy((actual) => Math.abs(actual - value) <= 2, `near ${value}`);

/** Finds the queue nearest to the frame's centre, and returns a way to ask where it is and how wide. */
async function followMiddleQueue(desk: Desk) {
  const { top, height } = await frameOf(desk);
  const index = (await boundsOf(desk, '.node.queue'))
    .map(({ y }, index) => ({ index, distance: Math.abs(y - top - height / 2) }))
    .sort((a, b) => a.distance - b.distance)[0].index;
  const name = await desk.page.locator('.node.queue .name').nth(index).textContent();
  return async () => {
    const [{ x, y, width, height }] = await boundsOf(desk, `[data-id="queue:${name}"] rect`);
    return { x: x + width / 2, y: y + height / 2, width };
  };
}

async function expectAllInFrame(desk: Desk): Promise<void> {
  const frame = await frameOf(desk);
  expect((await boundsOf(desk, '.node rect')).filter((box) => !isInside(box, frame))).toEqual([]);
}

test('300 boxes are all drawn, with their whole names, at a readable size and with no overlap', async ({ browser }) => {
  const definitions = servicesOf(10, 28);
  definitions.queues[0].name = definitions.bindings[0].destination = 'W'.repeat(255);
  const desk = await pictureAt(browser, definitions);
  const names = [...definitions.exchanges, ...definitions.queues].map(({ name }) => name);
  expect((await desk.page.locator('.node .name').allTextContents()).sort()).toEqual(names.sort());
  await desk.sees(/300 boxes, besides \d unused built-in exchanges/);

  const [boxes, titles, labels] = await Promise.all(
    ['.node rect', '.node .name', '.edge text'].map((selector) => boundsOf(desk, selector)),
  );
  expect(titles.filter((title, index) => !isInside(title, boxes[index]) || title.height < 11)).toEqual([]);
  const shapes = [...boxes, ...labels];
  expect(shapes.filter((shape) => shapes.some((other) => other !== shape && overlap(shape, other)))).toEqual([]);
  // An exchange is screens away from most of its queues, so their arrows name it.
  expect(await desk.page.locator('.edge tspan', { hasText: 'from service0.events' }).count()).toBe(28);

  await desk.press('Fit');
  await expectAllInFrame(desk);
});

test('the mouse drags the picture, zooms it around the pointer, and chooses a box', async ({ browser }) => {
  const desk = await pictureAt(browser);
  const { mouse, keyboard } = desk.page;
  const where = await followMiddleQueue(desk);
  const start = await where();
  await mouse.move(start.x, start.y);
  await expect.poll(() => desk.page.locator('.pointed path[marker-end]').count()).toBe(2);
  await mouse.down();
  await mouse.move(start.x, start.y - 60, { steps: 3 });
  await mouse.up();
  expect(await where()).toEqual({ ...start, y: near(start.y - 60) });
  expect(desk.page.url()).not.toContain('focus');

  await keyboard.down('Control');
  await mouse.wheel(0, -120);
  await keyboard.up('Control');
  await expect.poll(where).toMatchObject({ y: near(start.y - 60), width: near(start.width * 1.4) });
  await desk.press('Zoom out');
  const { x, y, width } = await where();
  expect(width).toEqual(near(start.width));

  await mouse.click(x, y);
  await desk.sees('3 of 66 boxes: what leads to the chosen one');
});

test('the keyboard zooms, fits and pans the picture, and moves between its boxes', async ({ browser }) => {
  const desk = await pictureAt(browser);
  const { keyboard } = desk.page;
  const where = await followMiddleQueue(desk);
  const focused = () => desk.page.locator(':focus').getAttribute('data-id');
  await desk.page.getByRole('searchbox').press('Tab');
  await keyboard.press('0');
  await expectAllInFrame(desk);
  await keyboard.press('1');
  await desk.sees('100%', '.zoom');
  await keyboard.press('+');
  await desk.sees('140%', '.zoom');
  const { y } = await where();
  await keyboard.press('ArrowDown');
  await expect.poll(where).toMatchObject({ y: near(y - 40) });

  await keyboard.press('Tab');
  expect(await focused()).toMatch(/^exchange:service\d.events/);
  for (const key of ['ArrowRight', 'ArrowDown', 'ArrowRight']) await keyboard.press(key);
  const chosen = await focused();
  expect(chosen).toMatch(/^exchange:service\d.dead-letters/);
  await expect.poll(() => desk.page.locator('.pointed path[marker-end]').count()).toBe(20);
  expect(isInside((await boundsOf(desk, ':focus'))[0], await frameOf(desk))).toBe(true);
  await keyboard.press('Enter');
  await desk.sees('24 of 66 boxes');
  expect(await focused()).toBe(chosen);
  await keyboard.press('Tab');
  expect(await desk.page.locator(':focus').getAttribute('aria-label')).toBe('Zoom out');
});

test('on a phone, one finger pans the picture and two zoom it', async ({ browser }) => {
  const desk = await pictureAt(browser);
  await desk.page.setViewportSize({ width: 375, height: 800 });
  await desk.page.locator('.picture').scrollIntoViewIfNeeded();
  expect(await desk.page.evaluate(() => document.documentElement.scrollWidth)).toBe(375);
  const screen = await browser.newCDPSession(desk.page);
  await screen.send('Emulation.setTouchEmulationEnabled', { enabled: true, maxTouchPoints: 2 });
  const y = (await frameOf(desk)).top + 200;
  const touch = async (...moments: number[][]) => {
    for (const [index, xs] of [...moments, []].entries()) {
      const type = index === 0 ? 'touchStart' : xs.length > 0 ? 'touchMove' : 'touchEnd';
      await screen.send('Input.dispatchTouchEvent', { type, touchPoints: xs.map((x, id) => ({ x, y, id })) });
    }
  };
  const where = await followMiddleQueue(desk);
  const { width } = await where();
  await touch([140, 240], [115, 265], [90, 290]);
  await expect.poll(where).toMatchObject({ width: near(2 * width) });

  const { x } = await where();
  await touch([300], [250], [200], [150]);
  await expect.poll(async () => (await where()).x).toBeLessThan(x - 100);
});

test('the view stays where it is while queues come and go, and after going back', async ({ browser }) => {
  const desk = await pictureAt(browser);
  await desk.press('Zoom in');
  await desk.page.locator('.picture').evaluate((frame) => frame.scrollTo(150, 2500));
  const where = await followMiddleQueue(desk);
  const { x, y, width } = await where();
  const unmoved = { x: near(x), y: near(y), width: near(width) };

  // A larger component goes on top, and so moves all the others.
  for (let index = 0; index < 70; index++) {
    await desk.channel.assertQueue(`new${index}`);
    await desk.channel.bindQueue(`new${index}`, 'amq.fanout', '');
  }
  await refresh(desk);
  await desk.sees('137 boxes');
  expect(await where()).toEqual(unmoved);

  await desk.follow('Queues');
  await desk.sees('Queues', 'h1');
  await desk.page.goBack();
  await desk.sees('137 boxes');
  expect(await where()).toEqual(unmoved);
});
