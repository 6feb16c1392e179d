import { useState } from 'preact/hooks';
import { ApiError, UnknownOutcome } from '../api/errors.ts';
import { change, exchangeAlias, path } from '../api/http.ts';
import { type Polled, usePolling } from '../api/polling.ts';
import type { PublishCheck } from '../api/types.ts';
import { hrefTo, pageKey, replaceQuery } from '../app/route.ts';
import { useScope } from '../app/scope.ts';
import { AreaField, CheckField, NameField, TextField } from '../components/fields.tsx';
import { Form, type FormValues } from '../components/form.tsx';
import { notify } from '../components/notices.tsx';
import { Card, Heading } from '../components/page.tsx';
import { parsePairs } from '../components/pairs.ts';
import { PairsField } from '../components/pairs-field.tsx';
import { Empty, Loaded } from '../components/states.tsx';
import { jsonOfText } from '../components/values.ts';
import { fieldOfTyped } from '../messages/typed-headers.ts';
import { RouteReport, useExplanation } from '../topology/explanation.tsx';
import { checkPublish, isRefused, type Probe, PublishWarnings } from './publish-check.tsx';

const PROPERTIES = ['content_type', 'message_id', 'correlation_id', 'reply_to', 'expiration', 'priority', 'type'];
const KNOWN_PROPERTIES = [...PROPERTIES, 'content_encoding', 'timestamp', 'user_id', 'app_id'];

const sizeOf = (body: string, isBase64: boolean): number =>
  isBase64 ? Math.floor(0.75 * body.replace(/[\s=]/g, '').length) : new TextEncoder().encode(body).length;

export function PublishPage() {
  const { vhost, query } = useScope();
  const { exchange = '', key = '', headers = '' } = query;
  const [body, setBody] = useState('');
  const [isBase64, setBase64] = useState(false);
  const probe = { exchange, key, headers, bodyBytes: sizeOf(body, isBase64) };
  const checked = usePolling(JSON.stringify(probe), () => checkPublish(vhost, probe));
  const check = checked.error ? undefined : checked.data;
  const publish = async (formValues: FormValues): Promise<void> => {
    const publication = publicationOf(formValues);
    notify(await send(vhost, formValues.text('exchange'), publication, await checkPublish(vhost, probe)));
  };
  const inUrl = (name: string) => ({
    name,
    initial: query[name],
    followsInitial: true,
    onInput: (value: string) => replaceQuery({ [name]: value }),
  });
  return (
    <>
      <Heading title="Publish" about="Send one message, and see beforehand where it will go." />
      <div class="columns uneven">
        <Card title="Message">
          <Form action="Publish" draftKey={pageKey()} onSubmit={publish}>
            <div class="row">
              <NameField label="Exchange" kind="exchange" placeholder="(default)" {...inUrl('exchange')} />
              <TextField label="Routing key" {...inUrl('key')} />
            </div>
            <AreaField label="Body" name="body" rows={8} onInput={setBody} />
            <PairsField label="Headers" offersTimestamp {...inUrl('headers')} />
            <PairsField label="Properties" name="properties" suggestions={PROPERTIES} isAllText />
            <CheckField label="Persistent: outlives a restart in a durable queue" name="persistent" initial />
            <CheckField label="Binary: the body is given in Base64" name="base64" onInput={setBase64} />
            <div aria-live="polite" class="warnings">
              {check && <PublishWarnings check={check} />}
            </div>
          </Form>
        </Card>
        <RouteCard probe={probe} checked={checked} />
      </div>
    </>
  );
}

function RouteCard({ probe, checked }: { probe: Probe; checked: Polled<PublishCheck> }) {
  const { exchange, key, headers } = probe;
  const explanation = useExplanation({ exchange, key, headers });
  const inTopology = hrefTo('topology', undefined, { exchange: exchangeAlias(exchange), key, headers });
  return (
    <Card title="Route" actions={<a href={inTopology}>Show in topology</a>}>
      <Loaded polled={checked}>
        {(check) =>
          isRefused(check) ? (
            <Empty title="No queue will take it">The reason is beside the button “Publish”.</Empty>
          ) : exchange === '' && key === '' ? (
            <Empty title="No route yet">Give an exchange, or a queue’s name as the routing key.</Empty>
          ) : (
            <Loaded polled={explanation}>{(data) => <RouteReport explanation={data} />}</Loaded>
          )
        }
      </Loaded>
    </Card>
  );
}

/** Returns what became of the message. */
async function send(vhost: string, exchange: string, publication: object, check: PublishCheck): Promise<string> {
  const target = path`exchanges/${vhost}/${exchangeAlias(exchange)}/publish`;
  const { routed } = await change<{ routed: boolean }>('POST', target, publication).catch((error) => {
    if (error instanceof UnknownOutcome) throw new UnknownOutcome('The message may have been sent.');
    throw check.refusal ? error : withFullQueues(error, check);
  });
  if (!check.delayed) return routed ? 'Published.' : 'Published, but no queue took it.';
  return check.queues.length > 0 ? 'Published, with a delay.' : 'Published with a delay, but it will reach no queue.';
}

/** A publish fails if any queue refuses it, and yet the other queues keep their copies. */
function withFullQueues(error: unknown, { queues }: PublishCheck): unknown {
  const takers = queues.filter(({ overflow }) => overflow !== 'refuses');
  if (!(error instanceof ApiError && error.message.includes('was nacked'))) return error;
  const advice =
    takers.length > 0 && queues.length > 1
      ? 'The other queues took it, so publishing again gives them a second copy.'
      : 'Consume from it or raise its limit, and try again.';
  return new ApiError(error.status, error.kind, 'A full queue refused the message.', advice);
}

function publicationOf(formValues: FormValues): object {
  const properties = formValues.pairs('properties');
  // The broker would silently ignore an unknown property.
  const unknown = Object.keys(properties).find((name) => !KNOWN_PROPERTIES.includes(name));
  if (unknown) throw new Error(`There is no property “${unknown}”. Use one of ${KNOWN_PROPERTIES.join(', ')}.`);
  const headers = parsePairs(formValues.text('headers'), fieldOfTyped);
  return {
    routing_key: jsonOfText(formValues.text('key')),
    payload: formValues.text('body'),
    payload_encoding: formValues.isChecked('base64') ? 'base64' : 'string',
    ...(Object.keys(headers).length > 0 && { typed_headers: headers }),
    properties: {
      ...properties,
      delivery_mode: formValues.isChecked('persistent') ? 2 : 1,
    },
  };
}
