import { expect } from 'vitest';
import type { LaunchOptions } from '../../../../src/server/launch.ts';
import { stage } from '../../../support/stage.ts';

/** A stage with a client that was there before the trouble, and is to notice nothing of it. */
export async function stageWithBystander(options: LaunchOptions = {}) {
  const broker = await stage(options);
  const bystander = await broker.client();
  await bystander.assertQueue('bystander');
  await bystander.send('bystander', 'before');

  return Object.assign(broker, {
    async expectBystanderGoesOn() {
      await bystander.send('bystander', 'after');
      expect(await bystander.drainTexts('bystander')).toEqual(['before', 'after']);
      expect(broker.logs.filter(({ level }) => level === 'error')).toEqual([]);
    },
  });
}
