import { exchangeAlias } from '../api/http.ts';
import { drafts } from '../app/drafts.ts';
import { hrefWith, navigate, pageKey, replaceQuery } from '../app/route.ts';
import { useScope } from '../app/scope.ts';
import { NameField, TextField } from '../components/fields.tsx';
import { Form, type FormValues } from '../components/form.tsx';
import { formatTime } from '../components/format.ts';
import { Card, Heading } from '../components/page.tsx';
import { PairsField } from '../components/pairs-field.tsx';
import { Loaded } from '../components/states.tsx';
import { Diagram } from './diagram.tsx';
import { RouteReport, useExplanation } from './explanation.tsx';
import { useDefinitions } from './use-definitions.ts';

export function TopologyPage() {
  const { exchange, key = '', headers = '' } = useScope().query;
  const { polled, snapshotAtMs, readAgain } = useDefinitions();
  const explanation = useExplanation(exchange === undefined ? undefined : { exchange, key, headers });
  return (
    <>
      <Heading title="Topology" about="Every way a message can travel. Choose a box to focus on it.">
        {snapshotAtMs && (
          <>
            <span class="muted">
              This vhost is too large to refresh by itself. It was read at {formatTime(snapshotAtMs)}.
            </span>
            <button type="button" onClick={readAgain}>
              Read again
            </button>
          </>
        )}
      </Heading>
      <Loaded polled={polled}>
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
  const draftKey = pageKey() + JSON.stringify([exchange, key, headers]);
  const show = (formValues: FormValues): void => {
    drafts.delete(draftKey);
    const given = { key: formValues.text('key'), headers: formValues.text('headers') };
    navigate(hrefWith({ ...given, exchange: exchangeAlias(formValues.text('exchange')) }));
  };
  return (
    <div class="probe">
      <Form action="Show route" draftKey={draftKey} onSubmit={show}>
        <NameField
          label="Exchange"
          name="exchange"
          kind="exchange"
          initial={exchange}
          followsInitial
          keepsDraft
          placeholder="(default)"
        />
        <TextField label="Routing key" name="key" initial={key} followsInitial keepsDraft />
        <PairsField label="Headers" name="headers" initial={headers} followsInitial keepsDraft />
      </Form>
    </div>
  );
}
