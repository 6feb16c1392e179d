import { change, changeEach, path, request } from '../api/http.ts';
import { usePolling } from '../api/polling.ts';
import { hrefTo } from '../app/route.ts';
import { hasRole, useScope } from '../app/scope.ts';
import { ActionButton } from '../components/dialog.tsx';
import { counted, formatCount, formatTime, nameText, titleOf } from '../components/format.ts';
import { LinkTo } from '../components/links.tsx';
import { Name, Wrapped } from '../components/name.tsx';
import { Badge, Card, Heading, type Tone } from '../components/page.tsx';
import { usePageOf } from '../components/pager.tsx';
import { Empty, Loaded } from '../components/states.tsx';
import { LinkButton, SHAPES } from './form.tsx';
import { type Component, endOf, type Link, type LinkParameter, type Side } from './link.ts';

const TONES: Record<Link['state'], Tone> = { starting: 'busy', running: 'good', down: 'bad', idle: 'warn' };
/** One policy may federate thousands of queues. Those that are not running are listed first. */
const MAX_LISTED = 50;

const CARDS: Record<Component, { title: string; about: string }> = {
  shovel: {
    title: 'Shovels',
    about: 'A shovel moves messages from a queue or an exchange to another, here or in another broker.',
  },
  'federation-upstream': {
    title: 'Federation upstreams',
    about: 'An upstream is a broker whose messages reach the exchanges and queues that a policy names.',
  },
};
const COMPONENTS = Object.keys(CARDS) as Component[];

const isOf = (link: Link, { component, name }: LinkParameter): boolean =>
  component === 'shovel' ? link.kind === 'shovel' && link.name === name : link.upstream === name;

export function LinksPage() {
  const { vhost } = useScope();
  const polled = usePolling(vhost, () =>
    Promise.all([
      request<LinkParameter[]>('GET', path`link-parameters/${vhost}`),
      request<Link[]>('GET', path`links/${vhost}`),
    ]),
  );
  return (
    <>
      <Heading
        title="Links"
        about="Shovels and federation, which carry messages within this broker and to and from others."
      />
      <Loaded polled={polled}>
        {([parameters, links]) =>
          COMPONENTS.map((component) => (
            <LinksCard
              key={component}
              component={component}
              parameters={parameters.filter((parameter) => parameter.component === component)}
              links={links}
            />
          ))
        }
      </Loaded>
    </>
  );
}

function LinksCard({
  component,
  parameters,
  links,
}: {
  component: Component;
  parameters: LinkParameter[];
  links: Link[];
}) {
  const { user } = useScope();
  const { title, about } = CARDS[component];
  const { items, pager } = usePageOf(parameters, component);
  const actions = (
    <>
      {pager}
      {hasRole(user, 'policymaker') && <LinkButton component={component} />}
    </>
  );
  return (
    <Card title={title} actions={actions}>
      {items.length === 0 ? (
        <Empty title={`No ${SHAPES[component].noun}s`}>{about}</Empty>
      ) : (
        <ul class="entries-list">
          {items.map((parameter) => (
            <Entry
              key={parameter.name}
              component={component}
              parameter={parameter}
              links={links.filter((link) => isOf(link, parameter))}
            />
          ))}
        </ul>
      )}
    </Card>
  );
}

interface EntryProps {
  component: Component;
  parameter: LinkParameter;
  links: Link[];
}

function Entry(props: EntryProps) {
  const { component, parameter, links } = props;
  const listed = links.toSorted((a, b) => Number(a.state === 'running') - Number(b.state === 'running'));
  return (
    <li aria-label={nameText(parameter.name)}>
      <div class="actions">
        <strong>
          <Name of={parameter.name} />
        </strong>
        {component !== 'shovel' && <code class="muted">{[parameter.value.uri].flat().join(' ')}</code>}
        {hasRole(useScope().user, 'policymaker') && <Controls {...props} />}
      </div>
      {listed.slice(0, MAX_LISTED).map((link) => (
        <Status key={link.name} link={link} />
      ))}
      {links.length > MAX_LISTED && <p class="muted">And {counted(links.length - MAX_LISTED, 'more link')}.</p>}
      {links.length === 0 && component !== 'shovel' && (
        <p class="muted">
          Nothing uses it yet. Name it in a{' '}
          <a class="underlined" href={hrefTo('policies')}>
            policy
          </a>
          , with the key federation-upstream.
        </p>
      )}
    </li>
  );
}

function Controls({ component, parameter, links }: EntryProps) {
  const { vhost } = useScope();
  const subject = `the ${SHAPES[component].noun} ${nameText(parameter.name)}`;
  const restart = async (): Promise<string> => {
    await changeEach(
      'POST',
      links.map(({ kind, name }) => path`links/${vhost}/${kind}/${name}/restart`),
    );
    return `Restarted ${subject}.`;
  };
  const remove = async (): Promise<string> => {
    await change('DELETE', path`parameters/${component}/${vhost}/${parameter.name}`);
    return `Deleted ${subject}.`;
  };
  return (
    <div class="actions last">
      {links.length > 0 && (
        <ActionButton label="Restart" title={`Restart ${subject}?`} variant="quiet" run={restart}>
          <p>It connects again at once. A message that is under way may arrive twice.</p>
        </ActionButton>
      )}
      <LinkButton component={component} present={parameter} />
      <ActionButton label="Delete" title={`Delete ${subject}?`} variant="quiet danger" run={remove}>
        <p>This stops {counted(links.length, 'link')}. Messages in a source queue stay there.</p>
        {links.some((link) => endOf(link, 'src').kind === 'exchange') && (
          <p class="banner warn">
            A link from an exchange has a queue of its own there. That queue, and what waits in it, may go with the
            link.
          </p>
        )}
      </ActionButton>
    </div>
  );
}

function Status({ link }: { link: Link }) {
  const { state, since, reason, obstacle, forwarded } = link;
  return (
    <>
      <div class="actions">
        <Badge tone={TONES[state]}>{state}</Badge>
        <EndOfLink link={link} side="src" /> → <EndOfLink link={link} side="dest" />
        <small class="muted last">
          {state === 'running' && forwarded !== undefined && `${formatCount(forwarded)} moved, `}
          since {formatTime(Date.parse(since))}
        </small>
      </div>
      {reason && (
        <p class={`banner ${TONES[state]}`}>
          {state === 'idle' ? 'Left idle' : 'Last failure'}: {reason}
        </p>
      )}
      {obstacle && <p class="banner warn">Held up: {obstacle}</p>}
    </>
  );
}

function EndOfLink({ link, side }: { link: Link; side: Side }) {
  const { kind, name, vhost, place } = endOf(link, side);
  if (kind && vhost === link.vhost) return <LinkTo kind={kind} name={name} />;
  const title = titleOf(kind, name);
  return (
    <span>
      {kind ? (
        <>
          {kind} <Wrapped text={title} />
        </>
      ) : (
        'each message’s own exchange'
      )}{' '}
      <span class="muted">at {place}</span>
    </span>
  );
}
