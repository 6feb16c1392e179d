import { scenario } from '../../scenarios/harness/scenario.ts';
import { mqtt3, mqtt4, mqtt5 } from './actor.ts';

const will = (options = {}) => ({ will: { topic: 'gone/a', payload: 'bye', qos: 1 as const, ...options } });
const delayed = (options = {}) => will({ properties: { willDelayInterval: 2 }, ...options });
const AT_ONCE = 'RabbitMQ waits 3 s before it refuses a login';

export const connecting = [
  scenario('each version connects, pings and disconnects', ({ join }) => {
    for (const version of [mqtt3, mqtt4, mqtt5]) join(version).connect().ping().disconnect();
  }),

  scenario('an empty client id gets one assigned', ({ join }) => {
    join(mqtt5).connect({ clientId: '' });
    join(mqtt4).connect({ clientId: '' });
    join(mqtt4).bytes('10 0c 0004 4d515454 04 00 0000 0000');
  }),

  scenario('a wrong password, an unknown vhost and a missing password are refused', ({ join, wait }) => {
    const refusal = 'connack reasonCode=134 sessionPresent=false';
    const wrong = { password: Buffer.from('wrong') };
    const all = [join(mqtt5), join(mqtt5), join(mqtt5)];
    for (const [index, options] of [wrong, { username: 'nowhere:guest' }, { password: undefined }].entries()) {
      const name = 'cde'[index];
      all[index].connect(options).onLeveret(AT_ONCE, `${name} ${refusal}`, `${name} closed`);
      wait(3500);
      all[index].onLeveret(AT_ONCE);
    }
  }),

  scenario('extended authentication and a will of QoS 2 are refused in version 5', ({ join }) => {
    join(mqtt5).connect({ properties: { authenticationMethod: 'SCRAM-SHA-1' } });
    join(mqtt5).connect(will({ qos: 2 }));
    join(mqtt4).connect(will({ qos: 2 }));
  }),

  scenario('malformed and unexpected packets close the connection without a word', ({ join }) => {
    join(mqtt4).bytes('c0 00');
    join(mqtt4).bytes('10 0d 0004 4d515454 06 02 0000 0001 61');
    join(mqtt4).bytes('10 ff ff 7f');
    join(mqtt5).connect().bytes('30 ff ff ff ff 01');
    join(mqtt5).connect().bytes('30 06 0001 61 02 7f 00');
    join(mqtt4).connect().bytes('62 02 0001');
    join(mqtt4).connect().bytes('10 0d 0004 4d515454 04 02 0000 0001 61');
  }),

  scenario('a packet is refused by its declared size', ({ join }) => {
    join(mqtt5).connect().bytes('30 81 80 80 08');
    join(mqtt4).connect().bytes('30 81 80 80 08');
  }),

  scenario('a silent client is dropped, and its will is published', ({ join, wait }) => {
    join(mqtt4).connect().subscribe('gone/#');
    join(mqtt5).connect({ keepalive: 2, ...will() });
    wait(1500);
    wait(3500);
  }),

  scenario('a will is published unless the client disconnects normally', ({ join }) => {
    join(mqtt5).connect().subscribe('gone/#');
    join(mqtt4)
      .connect(will())
      .disconnect()
      .connect(will({ qos: 0 }))
      .leave();
    const properties = { contentType: 'text/plain', userProperties: { a: '1' }, messageExpiryInterval: 100 };
    join(mqtt5)
      .connect(will({ properties, retain: true }))
      .disconnect({ reasonCode: 4 });
    join(mqtt4).connect().subscribe('gone/a');
  }),

  scenario('a second connection takes a client id over', ({ join }) => {
    join(mqtt4).connect().subscribe('gone/#');
    join(mqtt5)
      .connect({ clientId: 'same', ...will() })
      .subscribe('t');
    join(mqtt4).connect({ clientId: 'same' }).publish('t', 'unheard', { qos: 1 });
    join(mqtt5).connect({ clientId: 'same' });
  }),

  scenario('a delayed will waits in a queue', ({ client, join, wait }) => {
    join(mqtt5).connect().subscribe('gone/#');
    client.queue('q').bind('q', 'amq.topic', 'gone.#');
    join(mqtt5)
      .resume(delayed({ properties: { willDelayInterval: 2, messageExpiryInterval: 100, contentType: 'a/b' } }))
      .leave();
    client.inspect('mqtt-will-d');
    wait(2500);
    client.inspect('q').inspect('mqtt-will-d');
  }),

  scenario('a client that is back in time cancels its delayed will', ({ client, join, wait }) => {
    join(mqtt5).connect().subscribe('gone/#');
    join(mqtt5).resume(delayed()).leave().resume(delayed());
    join(mqtt5).resume({ clientId: 'd', ...delayed() });
    wait(2500);
    client.inspect('mqtt-will-d');
  }),

  scenario('a delayed will is published when the session ends', ({ join, wait }) => {
    join(mqtt5).connect().subscribe('gone/#');
    join(mqtt5).connect(delayed()).leave();
    join(mqtt5)
      .resume(will({ properties: { willDelayInterval: 100 } }), 2)
      .leave();
    wait(2500);
  }),
];
