import type { VhostClient } from '../core/vhost/caller.ts';
import type { VirtualHost } from '../core/vhost/vhost.ts';
import { inTurns } from '../runtime/turns.ts';
import type { LinkControls, LinkKind, LinkPlan } from './kind.ts';
import { KINDS } from './kinds.ts';
import { type LinkContext, RunningLink } from './running-link.ts';

/** Beyond this many in a vhost, links are not started. Policies can make many links from few parameters. */
const MAX_LINKS = 10_000;

export interface VhostLinksHost extends LinkContext {
  readonly isEndingForGood: boolean;
  refresh(vhost: string): void;
  onStopped(vhost: string): void;
  /** Keeps track of a link that is closing its ends. */
  retire(done: Promise<void>): void;
}

const keyOf = (kind: string, name: string): string => `${kind} ${name}`;

/**
 * The links of one open vhost. It counts as a client of that vhost, so the links stop whenever the vhost does: for a
 * shutdown, a reset, a deletion, a hand-over or a lost lease.
 */
export class VhostLinks implements VhostClient {
  private isStopped = false;
  private isOverLimit = false;
  private wanted = new Map<string, { kind: LinkKind; plan: LinkPlan }>();
  private readonly byKey = new Map<string, RunningLink>();
  private readonly unwatchers: (() => void)[];

  constructor(
    private readonly host: VhostLinksHost,
    readonly vhost: VirtualHost,
  ) {
    vhost.clients.add(this);
    vhost.policyRollout.listeners.add(this);
    this.unwatchers = KINDS.flatMap((kind) => kind.watch?.(host.broker, vhost, this.controlsFor(kind)) ?? []);
  }

  get all(): RunningLink[] {
    return [...this.byKey.values()];
  }

  /** Starts, replaces and stops links until they match the plans. */
  async update(): Promise<void> {
    const { broker } = this.host;
    for (const kind of KINDS) await kind.prepare?.(broker, this.vhost);
    const all = KINDS.flatMap((kind) => kind.plansFor(broker, this.vhost).map((plan) => ({ kind, plan })));
    this.isOverLimit = false;
    if (all.length > MAX_LINKS) this.reportLimit();
    this.wanted = new Map(all.slice(0, MAX_LINKS).map((each) => [keyOf(each.kind.name, each.plan.name), each]));
    for (const key of this.byKey.keys()) if (!this.wanted.has(key)) this.remove(key);
    await inTurns(broker.clocks.turn, this.wanted.values(), ({ kind, plan }) => this.ensureRunning(kind, plan));
  }

  /** Returns false if there is no such link. */
  restart(kind: string, name: string): boolean {
    const link = this.byKey.get(keyOf(kind, name));
    if (link) this.start(link.kind, link.plan);
    return link !== undefined;
  }

  /** For a vhost whose last parameter has gone. */
  removeAll(): void {
    for (const key of this.byKey.keys()) this.remove(key);
    this.drain();
  }

  onNewPolicies(): void {
    this.host.refresh(this.vhost.name);
  }

  drain(): void {
    if (this.isStopped) return;
    this.isStopped = true;
    this.vhost.clients.delete(this);
    this.vhost.policyRollout.listeners.delete(this);
    for (const unwatch of this.unwatchers) unwatch();
    for (const link of this.byKey.values()) this.host.retire(link.stop());
    this.byKey.clear();
    this.host.onStopped(this.vhost.name);
  }

  dismiss(): void {
    this.drain();
  }

  private controlsFor(kind: LinkKind): LinkControls {
    const { host, vhost } = this;
    return {
      get isEndingForGood() {
        return host.isEndingForGood;
      },
      refresh: () => host.refresh(vhost.name),
      add: (plan) => {
        if (this.wanted.size >= MAX_LINKS) return this.reportLimit();
        this.wanted.set(keyOf(kind.name, plan.name), { kind, plan });
        this.ensureRunning(kind, plan);
      },
      remove: (name) => this.remove(keyOf(kind.name, name)),
    };
  }

  private reportLimit(): void {
    if (this.isOverLimit) return;
    this.isOverLimit = true;
    this.host.broker.logger.error({ vhost: this.vhost.name }, `A vhost runs at most ${MAX_LINKS} links`);
  }

  private remove(key: string): void {
    const link = this.byKey.get(key);
    this.wanted.delete(key);
    this.byKey.delete(key);
    if (link) this.host.retire(link.remove());
  }

  private ensureRunning(kind: LinkKind, plan: LinkPlan): void {
    if (!this.isStopped && !this.byKey.get(keyOf(kind.name, plan.name))?.fits(plan)) this.start(kind, plan);
  }

  private start(kind: LinkKind, plan: LinkPlan): void {
    const key = keyOf(kind.name, plan.name);
    this.byKey.set(key, new RunningLink(this.host, kind, this.vhost.name, plan, this.byKey.get(key)?.stop()));
  }
}
