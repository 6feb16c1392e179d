// Runs in a page that has loaded @stomp/stompjs. It resolves with what the client has seen.
globalThis.useStomp = async (brokerURL) => {
  const client = new StompJs.Client({
    brokerURL,
    connectHeaders: { login: 'guest', passcode: 'guest' },
    heartbeatIncoming: 1000,
    heartbeatOutgoing: 1000,
    reconnectDelay: 0,
  });
  await new Promise((resolve, reject) => {
    Object.assign(client, { onConnect: resolve, onStompError: reject, onWebSocketClose: reject }).activate();
  });
  const inbox = [];
  const take = async () => {
    while (inbox.length === 0 && client.connected) await new Promise((resolve) => setTimeout(resolve, 5));
    return inbox.shift();
  };
  const seen = { version: client.connectedVersion };
  const destination = '/topic/browser.chat';
  client.subscribe('/topic/browser.*', (message) => inbox.push(message), { ack: 'client-individual' });

  client.publish({ destination, body: 'grüß 🐇', headers: { note: 'a:b\nc' } });
  const text = await take();
  text.nack();
  const again = await take();
  again.ack();
  seen.text = [text.body, text.headers.note, again.headers.redelivered];

  client.publish({ destination, binaryBody: new Uint8Array([0, 255, 128]) });
  seen.binary = [...(await take()).binaryBody];

  client.publish({ destination, body: 'é'.repeat(500_000) });
  seen.largeLength = (await take()).body.length;

  const transaction = client.begin();
  client.publish({ destination, body: 'committed', headers: { transaction: transaction.id } });
  transaction.commit();
  seen.transaction = (await take()).body;

  await new Promise((resolve) => setTimeout(resolve, 3500));
  seen.outlivedHeartbeats = client.connected;
  await client.deactivate();
  return seen;
};
