import { test } from 'node:test';
import { startBroker } from 'leveret';
import { startTestBroker } from 'leveret/testing';
import { play } from './scenario.cjs';

test('with fake timers', { timeout: 30_000 }, (t) => {
  t.mock.timers.enable();
  return play({ startBroker, startTestBroker }, false);
});

test('with a client', () => play({ startBroker, startTestBroker }, true));
