"""Everyday scenarios with aio-pika."""
import asyncio
import os
import sys

import aio_pika
from aio_pika import DeliveryMode, ExchangeType, Message
from aio_pika.exceptions import DeliveryError
from aio_pika.patterns import RPC
from pamqp.commands import Basic

SCENARIO, NAME = sys.argv[1:]


def connect():
    return aio_pika.connect(os.environ["AMQP_URL"] + "?heartbeat=" + os.environ["AMQP_HEARTBEAT"])


async def subscribe(queue, **options):
    inbox = asyncio.Queue()
    await queue.consume(inbox.put, **options)
    return inbox


async def drain(queue):
    messages = []
    while (message := await queue.get(no_ack=True, fail=False)) is not None:
        messages.append(message)
    return messages


def expect(actual, expected):
    assert actual == expected, f"expected {expected!r}, got {actual!r}"


async def work_queue(channel):
    queue = await channel.declare_queue(NAME, durable=True)
    for job in range(5):
        await channel.default_exchange.publish(Message(b"%d" % job, delivery_mode=DeliveryMode.PERSISTENT), NAME)

    quitter = await connect()
    quitter_channel = await quitter.channel()
    await quitter_channel.set_qos(prefetch_count=1)
    held = await subscribe(await quitter_channel.get_queue(NAME))
    expect((await held.get()).body, b"0")

    done = []
    await channel.set_qos(prefetch_count=1)
    async with queue.iterator() as jobs:
        async for job in jobs:
            async with job.process():
                done.append((int(job.body), job.redelivered))
            if len(done) == 4:
                await quitter.close()
            if len(done) == 5:
                break
    expect(done, [(1, False), (2, False), (3, False), (4, False), (0, True)])
    expect((await queue.delete()).message_count, 0)


async def publish_subscribe(channel):
    exchange = await channel.declare_exchange(NAME, ExchangeType.FANOUT, auto_delete=True)
    async with await connect() as first, await connect() as second:
        inboxes = []
        for subscriber in (first, second):
            queue = await (await subscriber.channel()).declare_queue(exclusive=True)
            await queue.bind(NAME)
            inboxes.append(await subscribe(queue, no_ack=True))

        news = [(b"first", {"page": 1}), (b"second", {"tags": ["é", True], "by": {"desk": 7}})]
        for body, headers in news:
            await exchange.publish(Message(body, headers=headers), "")

        for inbox in inboxes:
            received = [await inbox.get() for _ in news]
            expect([(message.body, dict(message.headers)) for message in received], news)


async def topics(channel):
    wanted = {"kern.*": ["kern.info", "kern.error"], "#.error": ["kern.error", "app.db.error", "error"]}
    exchange = await channel.declare_exchange(NAME, ExchangeType.TOPIC, auto_delete=True)
    queues = {pattern: await channel.declare_queue(exclusive=True) for pattern in wanted}
    for pattern, queue in queues.items():
        await queue.bind(exchange, pattern)
    for key in ["kern.info", "kern.error", "kern.disk.full", "app.db.error", "error"]:
        await exchange.publish(Message(b""), key, mandatory=False)

    for pattern, queue in queues.items():
        expect([message.routing_key for message in await drain(queue)], wanted[pattern])


async def rpc(channel):
    async def square(*, n):
        return n * n

    async with await connect() as connection:
        server = await RPC.create(await connection.channel())
        await server.register(NAME, square, auto_delete=True)
        client = await RPC.create(channel)
        expect(await asyncio.gather(*(client.call(NAME, {"n": n}) for n in (3, 12))), [9, 144])


async def confirms(channel):
    queue = await channel.declare_queue(exclusive=True, arguments={"x-max-length": 1, "x-overflow": "reject-publish"})

    async def answer_to(body, key):
        try:
            return await channel.default_exchange.publish(Message(body), key)
        except DeliveryError as refusal:
            return refusal.frame

    expect(type(await answer_to(b"fits", queue.name)), Basic.Ack)
    expect(type(await answer_to(b"overflows", queue.name)), Basic.Nack)
    expect((await answer_to(b"lost", NAME)).reply_code, 312)
    expect([message.body for message in await drain(queue)], [b"fits"])


async def dead_letter_retry(channel):
    exchange = await channel.declare_exchange(NAME, auto_delete=True)

    async def stage(key, next_key, arguments):
        dead_lettering = {"x-dead-letter-exchange": NAME, "x-dead-letter-routing-key": next_key}
        queue = await channel.declare_queue(exclusive=True, arguments=dead_lettering | arguments)
        await queue.bind(exchange, key)
        return queue

    work = await stage("work", "wait", {})
    wait = await stage("wait", "work", {"x-message-ttl": 50})
    await exchange.publish(Message(b"flaky"), "work")

    inbox = await subscribe(work)
    for _ in range(2):
        await (await inbox.get()).reject()
    message = await inbox.get()
    await message.ack()

    deaths = [(death["queue"], death["reason"], death["count"]) for death in message.headers["x-death"]]
    expect((message.body, deaths), (b"flaky", [(wait.name, "expired", 2), (work.name, "rejected", 2)]))


async def main():
    async with await connect() as connection:
        await globals()[SCENARIO](await connection.channel(on_return_raises=True))


if SCENARIO == "version":
    print(aio_pika.__version__)
else:
    asyncio.run(main())
