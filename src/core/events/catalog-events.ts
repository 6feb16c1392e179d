// The events of users, permissions, policies and parameters. They follow from the changes to the catalog's records.
import { isDeepStrictEqual } from 'node:util';
import type { Account, Permission, TopicPermission } from '../../auth/user.ts';
import { valueWithoutSecrets } from '../../runtime/secrets.ts';
import type { LinkParameter } from '../broker/link-parameters.ts';
import type { GlobalParameter } from '../broker/parameters.ts';
import { PLAIN_PROFILE, type VhostProfile } from '../vhost/context.ts';
import type { Policy, PolicyLevel } from '../vhost/policies.ts';

type Event = [name: string, fields: object];

/** At least one of the two is defined. */
type EventsOf<Value> = (before: Value | undefined, after: Value | undefined) => Event[];

const only = (happened: boolean, ...event: Event): Event[] => (happened ? [event] : []);

const ofUser: EventsOf<Account> = (before, after) => {
  if (!after) return [['user.deleted', { name: before?.name }]];
  const { name, password, tags } = after;
  const passwordEvent = password.hash === '' ? 'user.password.cleared' : 'user.password.changed';
  return [
    ...only(!before, 'user.created', { name }),
    ...only(before !== undefined && before.password.hash !== password.hash, passwordEvent, { name }),
    ...only(!isDeepStrictEqual(before?.tags, tags), 'user.tags.set', { name, tags }),
  ];
};

const ofPermission =
  (prefix: string): EventsOf<Permission | TopicPermission> =>
  (before, after) => {
    if (after) return [[`${prefix}.created`, after]];
    const exchange = before && 'exchange' in before ? before.exchange : undefined;
    return [[`${prefix}.deleted`, { user: before?.user, vhost: before?.vhost, exchange }]];
  };

const ofPolicy: EventsOf<{ vhost: string; level: PolicyLevel; policy: Policy }> = (before, after) => {
  const { vhost, level, policy } = (after ?? before) as NonNullable<typeof after>;
  const { name, applyTo, ...rest } = policy;
  const [isOperators, value] = [level === 'operator', { ...rest, 'apply-to': applyTo }];
  const parameter = { vhost, name, component: 'operator_policy' };
  if (after)
    return [...only(isOperators, 'parameter.set', { ...parameter, value }), ['policy.set', { vhost, name, ...value }]];
  const cleared = isOperators ? 'operator.policy.cleared' : 'policy.cleared';
  return [...only(isOperators, 'parameter.cleared', parameter), [cleared, { vhost, name }]];
};

const ofVhost: EventsOf<{ vhost: string; profile: VhostProfile }> = (before, after) => {
  if (!after) {
    const hadLimits = Object.keys(before?.profile.limits ?? {}).length > 0;
    return only(hadLimits, 'vhost.limits.cleared', { vhost: before?.vhost, name: 'limits' });
  }
  const [{ limits: oldLimits, ...old }, { limits, ...now }] = [before?.profile ?? PLAIN_PROFILE, after.profile];
  const { description, tags, defaultQueueType, tracing = false } = now;
  const hasNewLimits = !isDeepStrictEqual(oldLimits, limits);
  const named = { vhost: after.vhost, name: 'limits' };
  const fields = { name: after.vhost, description, tags, default_queue_type: defaultQueueType, tracing };
  return [
    ...only(!isDeepStrictEqual(old, now), 'vhost.updated', fields),
    ...only(hasNewLimits, 'parameter.set', { ...named, component: 'vhost-limits', value: limits }),
    ...only(hasNewLimits, 'vhost.limits.set', { ...named, ...limits }),
  ];
};

const ofParameter: EventsOf<GlobalParameter> = (before, after) => [
  after
    ? ['parameter.set', { component: 'global', ...after }]
    : ['parameter.cleared', { component: 'global', name: before?.name }],
];

const ofLinkParameter: EventsOf<LinkParameter> = (before, after) => {
  const { vhost, component, name, value } = (after ?? before) as LinkParameter;
  if (!after) return [['parameter.cleared', { vhost, component, name }]];
  return [['parameter.set', { vhost, component, name, value: valueWithoutSecrets(value) }]];
};

const BY_KIND: Record<string, EventsOf<never> | undefined> = {
  user: ofUser,
  permission: ofPermission('permission'),
  'topic-permission': ofPermission('topic.permission'),
  policy: ofPolicy,
  vhost: ofVhost,
  'global-parameter': ofParameter,
  'link-parameter': ofLinkParameter,
};

export function catalogEventsOf(kind: string, before: unknown, after: unknown): Event[] {
  return BY_KIND[kind]?.(before as never, after as never) ?? [];
}
