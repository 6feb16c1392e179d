// Answers "what became of this id?".
import { useState } from 'preact/hooks';
import { path, request } from '../api/http.ts';
import { useTask } from '../api/task.ts';
import { hrefTo, navigate } from '../app/route.ts';
import { useScope } from '../app/scope.ts';
import { AS_TYPED } from '../components/fields.tsx';
import { formatTime, nameText } from '../components/format.ts';
import { Icon } from '../components/icon.tsx';
import { Name } from '../components/name.tsx';
import { Card, Heading } from '../components/page.tsx';
import { Empty, Loaded } from '../components/states.tsx';
import { equalTo } from '../toolbox/conditions.ts';

interface Findings {
  readonly sentences: string[];
  readonly found: { queue?: string; exchange?: string; message_id: string | null }[];
  readonly events: unknown[];
}

/** The broker's sentences give times in UTC. Quoted text is a name, and is left unchanged. */
const withLocalTimes = (sentence: string): string =>
  sentence.replace(/'.*?'|(\d{4}-\d\d-\d\dT[\d:.]+Z)/g, (match, time) => (time ? formatTime(Date.parse(time)) : match));

export function FindBox() {
  const [id, setId] = useState('');
  const submit = (event: Event): void => {
    event.preventDefault();
    // The time is in the link, so that submitting the same id searches again.
    if (id !== '') navigate(hrefTo('find', undefined, { id, asked: String(Date.now()) }));
  };
  return (
    <search>
      <form class="find-box" onSubmit={submit}>
        <Icon name="find" />
        <input
          {...AS_TYPED}
          aria-label="Find a message by its id"
          placeholder="Find a message id"
          enterkeyhint="search"
          value={id}
          onFocus={({ currentTarget }) => currentTarget.select()}
          onInput={({ currentTarget }) => setId(currentTarget.value)}
        />
      </form>
    </search>
  );
}

export function FindPage() {
  const { vhost, query } = useScope();
  const { id, asked } = query;
  const [turn, setTurn] = useState(0);
  // The broker reads every queue for this, so it is not polled.
  const task = useTask(id && JSON.stringify([id, asked, turn]), () =>
    request<Findings>('GET', path`why/${vhost}?id=${id ?? ''}`),
  );
  const again = id && (
    <button type="button" onClick={() => setTurn(turn + 1)}>
      Search again
    </button>
  );
  return (
    <>
      <Heading
        title={id ? `What became of ${nameText(id)}?` : 'Find a message'}
        about="Looks for a message id or a correlation id in this vhost’s queues, its recent losses and its trace."
      />
      <Card title={task.data ? `As of ${formatTime(task.atMs ?? 0)}` : 'Answer'} actions={again}>
        {id ? (
          <Loaded polled={task}>{(findings) => <Answer id={id} findings={findings} />}</Loaded>
        ) : (
          <Empty title="No id yet">Type one into the box “Find a message id”. The key f takes you there.</Empty>
        )}
      </Card>
    </>
  );
}

function Answer({ id, findings: { sentences, found, events } }: { id: string; findings: Findings }) {
  const places = new Map(
    found.map(({ queue, exchange = '', message_id: messageId }) => {
      const where = equalTo(messageId === id ? 'message_id' : 'correlation_id', id);
      return [hrefTo(queue === undefined ? 'exchanges' : 'queues', queue ?? exchange, { where }), queue ?? exchange];
    }),
  );
  return (
    <div class="detail answer">
      {sentences.map((sentence, index) => (
        <p key={index} class={sentence.startsWith('  ') ? 'addition' : undefined}>
          {withLocalTimes(sentence.trimStart())}
        </p>
      ))}
      <div class="actions">
        {[...places].map(([href, name]) => (
          <a key={href} class="button" href={href}>
            Show it in <Name of={name} />
          </a>
        ))}
        {events.length > 0 && (
          <a class="button" href={hrefTo('trace', undefined, { filter: id })}>
            Show it in the trace
          </a>
        )}
      </div>
    </div>
  );
}
