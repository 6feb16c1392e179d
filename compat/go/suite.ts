// amqp091-go's own integration tests, built unmodified from Debian's package.
import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { MethodName } from '../../src/protocols/amqp091/codec/generated/protocol.ts';
import { prerequisite, run } from '../program.ts';
import { failed, type Outcome, passed } from '../report.ts';
import { startRecordingProxy } from './recording-proxy.ts';

const GOPATH = process.env.AMQP091_GOPATH ?? '/usr/share/gocode';
const PACKAGE = 'github.com/rabbitmq/amqp091-go';

export const EXCLUSIONS: Record<string, string> = {
  TestChannelCounterShouldNotPanicIssue136: "opens 80,000 channels to test the client's own counter",
  TestIntegrationPublishFlow: 'its body is empty',
  TestConnectionConfigPropertiesWithClientProvidedConnectionName: 'never connects',
};

/**
 * These tests pass without doing anything when a declare fails, or when the broker lacks RabbitMQ's name or a
 * capability. Each counts only if it sends the method given here, which comes after that check.
 */
const PROOF_OF_RUNNING: Record<string, MethodName> = {
  TestIntegrationRecoverNotImplemented: 'basic.recover',
  TestIntegrationReturn: 'basic.publish',
  TestIntegrationCancel: 'basic.consume',
  TestIntegrationConfirm: 'confirm.select',
  TestRabbitMQQueueTTLGet: 'basic.get',
  TestRabbitMQQueueNackMultipleRequeue: 'basic.nack',
};

export class GoSuite {
  private constructor(
    private readonly binary: string,
    readonly version: string,
    /** In source order, which matters: TestIntegrationGetEmpty gets the message that the test before it leaves. */
    readonly tests: string[],
  ) {}

  static async build(dir: string): Promise<GoSuite> {
    const binary = join(dir, 'amqp091.test');
    await prerequisite(
      'Go, amqp091-go or goleak',
      ['go', 'test', '-c', '-tags', 'integration', '-o', binary, PACKAGE],
      {
        env: { GOPATH, GO111MODULE: 'off', GOFLAGS: '', CGO_ENABLED: '0' },
        limitMs: 300_000,
      },
    );

    // The binary also holds unit tests, and examples that dial fixed addresses. Neither kind has the build tag.
    const sourceDir = join(GOPATH, 'src', PACKAGE);
    const files = (await readdir(sourceDir)).filter((file) => file.endsWith('.go')).sort();
    const sources = await Promise.all(files.map((file) => readFile(join(sourceDir, file), 'utf8')));
    const tests = sources
      .filter((source) => /^\/\/go:build integration$/m.test(source))
      .flatMap((source) => source.match(/(?<=^func )Test\w+(?=\(t \*testing\.T\))/gm) ?? []);
    const version = /buildVersion\s*=\s*"(.+)"/.exec(sources.join('\n'))?.[1] ?? 'of unknown version';
    return new GoSuite(binary, version, tests);
  }

  async run(test: string, url: string): Promise<Outcome> {
    const proof = PROOF_OF_RUNNING[test];
    if (!proof) return this.runAlone(test, url);

    const proxy = await startRecordingProxy(url);
    const outcome = await this.runAlone(test, proxy.url).finally(proxy.close);
    if (outcome.status !== 'passed' || proxy.sent.has(proof)) return outcome;
    return failed(test, `passed without running: it never sent ${proof}`);
  }

  // Each test gets its own process, so that a panic or a leaked goroutine fails only that test.
  private async runAlone(test: string, url: string): Promise<Outcome> {
    const { ok, stdout, transcript } = await run([this.binary, '-test.v', `-test.run=^${test}$`, '-test.timeout=30s'], {
      env: { AMQP_URL: url },
    });
    return ok && stdout.includes(`--- PASS: ${test} `) ? passed(test) : failed(test, transcript);
  }
}
