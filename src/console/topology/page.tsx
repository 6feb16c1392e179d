import { usePolling } from '../api/polling.ts';
import { hrefWith, navigate, replaceQuery } from '../app/route.ts';
import { useScope } from '../app/scope.ts';
import { NameField, TextField } from '../components/fields.tsx';
import { Form, type FormValues } from '../components/form.tsx';
import { Card, Heading } from '../components/page.tsx';
import { PairsField } from '../components/pairs-field.tsx';
import { Loaded } from '../components/states.tsx';
import { Diagram } from './diagram.tsx';
import { RouteReport, useExplanation } from './explanation.tsx';
import { loadDefinitions } from './vhost-graph.ts';

export function TopologyPage() {
  const { vhost, query } = useScope();
  const { exchange, key = '', headers = '' } = query;
  const definitions = usePolling(vhost, () => loadDefinitions(vhost));
  const explanation = useExplanation(exchange === undefined ? undefined : { exchange, key, headers });
  return (
    <>
      <Heading title="Topology" about="Every way a message can travel. Choose a box to focus on it." />
      <Loaded polled={definitions}>
        {(data) => <Diagram definitions={data} explanation={explanation.error ? undefined : explanation.data} />}
      </Loaded>
      <Card title="Try a route" actions={exchange !== undefined && <ClearButton />}>
        <RouteTester />
        {exchange !== undefined && <Loaded polled={explanation}>{(data) => <RouteReport explanation={data} />}</Loaded>}
      </Card>
    </>
  );
}

function ClearButton() {
  const clear = () => replaceQuery({ exchange: undefined, key: undefined, headers: undefined });
  return (
    <button type="button" onClick={clear}>
      Clear
    </button>
  );
}

function RouteTester() {
  const { exchange, key, headers } = useScope().query;
  const show = (formValues: FormValues): void => {
    const given = { key: formValues.text('key'), headers: formValues.text('headers') };
    navigate(hrefWith({ ...given, exchange: formValues.text('exchange') || 'amq.default' }));
  };
  return (
    <div class="probe">
      <Form action="Show route" onSubmit={show}>
        <NameField
          label="Exchange"
          name="exchange"
          kind="exchange"
          initial={exchange}
          followsInitial
          placeholder="(default)"
        />
        <TextField label="Routing key" name="key" initial={key} followsInitial />
        <PairsField label="Headers" name="headers" initial={headers} followsInitial />
      </Form>
    </div>
  );
}
