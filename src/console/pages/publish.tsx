import { change, exchangeAlias, path } from '../api/http.ts';
import { hrefTo, replaceQuery } from '../app/route.ts';
import { useScope } from '../app/scope.ts';
import { AreaField, CheckField, NameField, TextField } from '../components/fields.tsx';
import { Form, type FormValues } from '../components/form.tsx';
import { notify } from '../components/notices.tsx';
import { Card, Heading } from '../components/page.tsx';
import { PairsField } from '../components/pairs-field.tsx';
import { Loaded } from '../components/states.tsx';
import { RouteReport, useExplanation } from '../topology/explanation.tsx';

const PROPERTIES = ['content_type', 'message_id', 'correlation_id', 'reply_to', 'expiration', 'priority', 'type'];
const KNOWN_PROPERTIES = [...PROPERTIES, 'content_encoding', 'timestamp', 'user_id', 'app_id'];

export function PublishPage() {
  const { vhost, query } = useScope();
  const { exchange = '', key = '', headers = '' } = query;
  const explanation = useExplanation({ exchange, key, headers });
  const publish = async (formValues: FormValues): Promise<void> => {
    const target = path`exchanges/${vhost}/${exchangeAlias(formValues.text('exchange'))}/publish`;
    const { routed } = await change<{ routed: boolean }>('POST', target, publicationOf(formValues));
    const isDelayed = explanation.data?.steps.some(({ outcome }) => outcome === 'delayed');
    notify(routed || isDelayed ? 'Published.' : 'Published, but no queue took it.');
  };
  const inTopology = hrefTo('topology', undefined, { exchange: exchangeAlias(exchange), key, headers });
  return (
    <>
      <Heading title="Publish" about="Send one message, and see beforehand where it will go." />
      <div class="columns uneven">
        <Card title="Message">
          <Form action="Publish" onSubmit={publish}>
            <div class="row">
              <NameField
                label="Exchange"
                name="exchange"
                kind="exchange"
                initial={exchange}
                followsInitial
                placeholder="(default)"
                onInput={(value) => replaceQuery({ exchange: value })}
              />
              <TextField
                label="Routing key"
                name="key"
                initial={key}
                followsInitial
                onInput={(value) => replaceQuery({ key: value })}
              />
            </div>
            <AreaField label="Body" name="body" rows={8} />
            <div class="row">
              <PairsField
                label="Headers"
                name="headers"
                initial={headers}
                followsInitial
                onInput={(value) => replaceQuery({ headers: value })}
              />
              <PairsField label="Properties" name="properties" suggestions={PROPERTIES} />
            </div>
            <CheckField label="Persistent: outlives a restart in a durable queue" name="persistent" initial />
            <CheckField label="Binary: the body is given in Base64" name="base64" />
          </Form>
        </Card>
        <Card title="Route" actions={<a href={inTopology}>Show in topology</a>}>
          <Loaded polled={explanation}>{(data) => <RouteReport explanation={data} />}</Loaded>
        </Card>
      </div>
    </>
  );
}

function publicationOf(formValues: FormValues): object {
  const properties = Object.entries(formValues.pairs('properties')).map(([name, value]) => {
    // The broker would silently ignore an unknown property.
    if (!KNOWN_PROPERTIES.includes(name)) {
      throw new Error(`There is no property “${name}”. There are ${KNOWN_PROPERTIES.join(', ')}.`);
    }
    return [name, String(value)];
  });
  const headers = formValues.pairs('headers');
  return {
    routing_key: formValues.text('key'),
    payload: formValues.text('body'),
    payload_encoding: formValues.isChecked('base64') ? 'base64' : 'string',
    properties: {
      ...Object.fromEntries(properties),
      ...(Object.keys(headers).length > 0 && { headers }),
      delivery_mode: formValues.isChecked('persistent') ? 2 : 1,
    },
  };
}
