import { deflateSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { LatencyRecorder } from '../../../src/cli/perf/latency-recorder.ts';
import { PublishRing } from '../../../src/cli/perf/publish-ring.ts';
import { Route } from '../../../src/cli/perf/route.ts';
import { WORKLOADS } from '../../../src/cli/perf/workloads.ts';
import { FrameParser } from '../../../src/protocols/amqp091/codec/frame-parser.ts';
import { FrameType } from '../../../src/protocols/amqp091/codec/generated/protocol.ts';

test.each(['acked', 'topic', 'large'] as const)('the bodies of %s do not compress', (name) => {
  const { traffic } = WORKLOADS[name];
  const ring = new PublishRing(new Route('queue', traffic), traffic, 131_072);
  const pieces: Buffer[] = [];
  new FrameParser(131_072, (type, _channel, { buffer, offset, end }) => {
    if (type === FrameType.body) pieces.push(buffer.subarray(offset, end));
  }).push(ring.take(0, ring.contiguousFrom(0)));
  const bodies = Buffer.concat(pieces);

  expect(bodies.length).toBe(ring.contiguousFrom(0) * traffic.bodyBytes);
  expect(deflateSync(bodies).length).toBeGreaterThan(0.99 * bodies.length);
});

test('messages that are held up before they leave are timed from when they were due', () => {
  const stopwatch = new LatencyRecorder(1000, 1000);
  stopwatch.start(0);

  const due = stopwatch.due(999);
  stopwatch.sentUpTo(due, 999);
  stopwatch.arrivedUpTo(due, 1000);

  expect(due).toBe(1000);
  expect(stopwatch.latency().p50Ms / 500).toBeCloseTo(1, 1);
  expect(stopwatch.latency().p99Ms / 990).toBeCloseTo(1, 1);
});

test("the pacing timer's own step is not counted as latency", () => {
  const stopwatch = new LatencyRecorder(1000, 10_000);
  stopwatch.start(0);

  stopwatch.sentUpTo(stopwatch.due(1), 1);
  stopwatch.arrivedUpTo(stopwatch.due(1), 1.25);

  expect(stopwatch.latency().maxMs).toBeCloseTo(0.25, 2);
});
