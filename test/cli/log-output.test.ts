import { Socket } from 'node:net';
import { expect, test } from 'vitest';
import { LogOutput } from '../../src/cli/log-output.ts';

/** A pipe whose reader has left room for so many lines. */
class Pipe extends Socket {
  room = 0;
  readonly lines: string[] = [];

  override get writableLength() {
    return this.lines.length < this.room ? 0 : Infinity;
  }

  override write(line) {
    return this.lines.push(line) > 0;
  }
}

test('the number of dropped lines is kept until there is room to say it', () => {
  const pipe = new Pipe();
  const output = new LogOutput(pipe);
  output.onRecovered = (dropped) => output.write(`${dropped} dropped`);
  for (const line of ['a', 'b', 'c']) output.write(line);

  pipe.room = 1;
  output.write('d');
  pipe.room = 10;
  output.write('e');

  expect(pipe.lines).toEqual(['d', 'e', '3 dropped']);
});
