"""stomp.py at its usual work: with_stomp_py.py PORT VERSION SCENARIO. It exits non-zero when an assertion fails."""
import queue
import sys
import time
import uuid

import stomp

PORT, VERSION, SCENARIO = int(sys.argv[1]), sys.argv[2], sys.argv[3]
NAME = uuid.uuid4().hex


class Client(stomp.ConnectionListener):
    def __init__(self, **options):
        self.messages, self.receipts = queue.Queue(), queue.Queue()
        if VERSION != "1.0":
            options["vhost"] = "/"
        kind = {"1.0": stomp.Connection10, "1.1": stomp.Connection11, "1.2": stomp.Connection12}[VERSION]
        self.connection = kind([("127.0.0.1", PORT)], **options)
        self.connection.set_listener("", self)
        self.connection.connect("guest", "guest", wait=True)

    def on_message(self, frame):
        self.messages.put(frame)

    def on_receipt(self, frame):
        self.receipts.put(frame)

    def subscribe(self, destination, ack="auto", **headers):
        self.connection.subscribe(destination, id=NAME, ack=ack, headers={**headers, "receipt": "subscribed"})
        self.receipts.get(timeout=10)

    def send(self, destination, body, **headers):
        self.connection.send(destination, body, headers={**headers, "receipt": "sent"})
        self.receipts.get(timeout=10)

    def take(self):
        return self.messages.get(timeout=10)

    def ack(self, frame):
        ids = {"1.0": ["message-id"], "1.1": ["message-id", "subscription"], "1.2": ["ack"]}[VERSION]
        self.connection.ack(*(frame.headers[name] for name in ids))

    def leave(self):
        self.connection.disconnect(receipt="bye")
        self.receipts.get(timeout=10)


def work_queue():
    sender, first, second = Client(), Client(), Client()
    for body in ("één", "two"):
        sender.send(f"/queue/{NAME}", body, persistent="true")
    first.subscribe(f"/queue/{NAME}", "client-individual", **{"prefetch-count": 1})
    job = first.take()
    assert job.body == "één"
    first.ack(job)
    assert first.take().body == "two"
    first.leave()
    second.subscribe(f"/queue/{NAME}")
    job = second.take()
    assert (job.body, job.headers["redelivered"]) == ("two", "true")


def durable_topic():
    durable = {"durable": "true", "auto-delete": "false"}
    sender, reader = Client(), Client()
    reader.subscribe(f"/topic/{NAME}.*", **durable)
    reader.leave()
    sender.send(f"/topic/{NAME}.news", "while away")
    reader = Client()
    reader.subscribe(f"/topic/{NAME}.*", **durable)
    assert reader.take().body == "while away"


def transactions():
    client = Client()
    client.subscribe(f"/queue/{NAME}")
    for body, end in (("aborted", client.connection.abort), ("committed", client.connection.commit)):
        transaction = client.connection.begin()
        client.connection.send(f"/queue/{NAME}", body, transaction=transaction)
        end(transaction)
    assert client.take().body == "committed"


def rpc():
    asker, server = Client(), Client()
    server.subscribe(f"/queue/{NAME}")
    asker.send(f"/queue/{NAME}", "ping", **{"reply-to": "/temp-queue/answers"})
    server.send(server.take().headers["reply-to"], "pong")
    assert asker.take().body == "pong"


def heart_beats():
    client = Client(heartbeats=(1000, 1000))
    time.sleep(4)
    client.send(f"/topic/{NAME}", "still here")


globals()[SCENARIO]()
