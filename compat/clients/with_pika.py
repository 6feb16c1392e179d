"""Everyday scenarios with pika's blocking API."""
import os
import sys

import pika
from pika.exceptions import NackError, UnroutableError

SCENARIO, NAME = sys.argv[1:]


def open_channel():
    parameters = pika.URLParameters(os.environ["AMQP_URL"])
    parameters.heartbeat = int(os.environ["AMQP_HEARTBEAT"])
    return pika.BlockingConnection(parameters).channel()


def private_queue(channel, arguments=None):
    return channel.queue_declare("", exclusive=True, arguments=arguments).method.queue


def drain(channel, queue):
    return list(iter(lambda: channel.basic_get(queue, auto_ack=True), (None, None, None)))


def expect(actual, expected):
    assert actual == expected, f"expected {expected!r}, got {actual!r}"


def raised(kind, action):
    try:
        action()
    except kind as error:
        return error
    raise AssertionError(f"expected {kind.__name__}")


def work_queue(channel):
    channel.queue_declare(NAME, durable=True)
    for job in range(5):
        channel.basic_publish("", NAME, str(job), pika.BasicProperties(delivery_mode=2))

    quitter = open_channel()
    quitter.basic_qos(prefetch_count=1)
    expect(next(quitter.consume(NAME))[2], b"0")

    done = []
    channel.basic_qos(prefetch_count=1)
    for method, _, body in channel.consume(NAME):
        done.append((int(body), method.redelivered))
        channel.basic_ack(method.delivery_tag)
        if len(done) == 4:
            quitter.connection.close()
        if len(done) == 5:
            break
    channel.cancel()
    expect(done, [(1, False), (2, False), (3, False), (4, False), (0, True)])
    expect(channel.queue_delete(NAME).method.message_count, 0)


def publish_subscribe(channel):
    channel.exchange_declare(NAME, "fanout", auto_delete=True)
    subscribers = [(subscriber, private_queue(subscriber)) for subscriber in (open_channel(), open_channel())]
    for subscriber, queue in subscribers:
        subscriber.queue_bind(queue, NAME)

    news = [(b"first", {"page": 1}), (b"second", {"tags": ["é", True], "by": {"desk": 7}})]
    for body, headers in news:
        channel.basic_publish(NAME, "", body, pika.BasicProperties(headers=headers))

    for subscriber, queue in subscribers:
        deliveries = subscriber.consume(queue, auto_ack=True)
        for sent in news:
            _, properties, body = next(deliveries)
            expect((body, properties.headers), sent)
        subscriber.connection.close()


def topics(channel):
    wanted = {"kern.*": ["kern.info", "kern.error"], "#.error": ["kern.error", "app.db.error", "error"]}
    channel.confirm_delivery()
    channel.exchange_declare(NAME, "topic", auto_delete=True)
    queues = {pattern: private_queue(channel) for pattern in wanted}
    for pattern, queue in queues.items():
        channel.queue_bind(queue, NAME, pattern)
    for key in ["kern.info", "kern.error", "kern.disk.full", "app.db.error", "error"]:
        channel.basic_publish(NAME, key, "")

    for pattern, queue in queues.items():
        expect([method.routing_key for method, _, _ in drain(channel, queue)], wanted[pattern])


def rpc(channel):
    server = open_channel()
    queue = private_queue(server)
    requests = server.consume(queue, auto_ack=True)

    replies = {}
    reply_to = "amq.rabbitmq.reply-to"
    channel.basic_consume(
        reply_to, lambda _, __, properties, body: replies.update({properties.correlation_id: int(body)}), auto_ack=True
    )
    for n in (3, 12):
        channel.basic_publish("", queue, str(n), pika.BasicProperties(reply_to=reply_to, correlation_id=f"call-{n}"))
        _, request, body = next(requests)
        answer = pika.BasicProperties(correlation_id=request.correlation_id)
        server.basic_publish("", request.reply_to, str(int(body) ** 2), answer)

    while len(replies) < 2:
        channel.connection.process_data_events(time_limit=0.05)
    expect(replies, {"call-3": 9, "call-12": 144})
    server.connection.close()


def confirms(channel):
    channel.confirm_delivery()
    queue = private_queue(channel, {"x-max-length": 1, "x-overflow": "reject-publish"})
    channel.basic_publish("", queue, "fits", mandatory=True)
    raised(NackError, lambda: channel.basic_publish("", queue, "overflows"))
    [returned] = raised(UnroutableError, lambda: channel.basic_publish("", NAME, "lost", mandatory=True)).messages

    expect((returned.method.reply_code, returned.body), (312, b"lost"))
    expect([body for _, _, body in drain(channel, queue)], [b"fits"])


def dead_letter_retry(channel):
    channel.exchange_declare(NAME, "direct", auto_delete=True)
    work = private_queue(channel, {"x-dead-letter-exchange": NAME, "x-dead-letter-routing-key": "wait"})
    wait = private_queue(
        channel, {"x-dead-letter-exchange": NAME, "x-dead-letter-routing-key": "work", "x-message-ttl": 50}
    )
    channel.queue_bind(work, NAME, "work")
    channel.queue_bind(wait, NAME, "wait")
    channel.basic_publish(NAME, "work", "flaky")

    deliveries = channel.consume(work)
    for _ in range(2):
        channel.basic_reject(next(deliveries)[0].delivery_tag, requeue=False)
    method, properties, body = next(deliveries)
    channel.basic_ack(method.delivery_tag)

    deaths = [(death["queue"], death["reason"], death["count"]) for death in properties.headers["x-death"]]
    expect((body, deaths), (b"flaky", [(wait, "expired", 2), (work, "rejected", 2)]))


def main():
    channel = open_channel()
    with channel.connection:
        globals()[SCENARIO](channel)


if SCENARIO == "version":
    print(pika.__version__)
else:
    main()
