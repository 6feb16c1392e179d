const { play } = require('./scenario.cjs');

const load = () => ({ ...require('leveret'), ...require('leveret/testing') });

jest.setTimeout(30_000);
afterEach(() => jest.useRealTimers());

test('with timers that were faked before it was loaded', () => {
  jest.useFakeTimers();
  return play(load(), false);
});

test('with a client', () => play(load(), true));
