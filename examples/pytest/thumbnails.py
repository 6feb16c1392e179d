"""A worker that makes thumbnails, and the function that gives it jobs. They know nothing of Leveret."""

import threading

import pika

RETRY_MS = 60_000
MAX_ATTEMPTS = 3


def _dead_lettering_to(queue):
    return {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue}


def _open_channel(connection):
    channel = connection.channel()
    channel.confirm_delivery()
    channel.exchange_declare("photos", "topic", durable=True)
    channel.queue_declare("jobs", durable=True, arguments=_dead_lettering_to("jobs.wait"))
    channel.queue_declare("jobs.wait", durable=True, arguments={"x-message-ttl": RETRY_MS, **_dead_lettering_to("jobs")})
    channel.queue_declare("jobs.failed", durable=True)
    return channel


def _publish(channel, exchange, key, body):
    channel.basic_publish(exchange, key, body, pika.BasicProperties(delivery_mode=2))


def _failures_of(properties):
    deaths = (properties.headers or {}).get("x-death", [])
    return sum(death["count"] for death in deaths if death["reason"] == "rejected")


def submit(url, photo):
    """Returns once the broker has confirmed the job, and raises NackError if it refuses."""
    with pika.BlockingConnection(pika.URLParameters(url)) as connection:
        _publish(_open_channel(connection), "", "jobs", photo)


class Worker(threading.Thread):
    """Runs `resize` for each job, and connects again whenever it is cut off."""

    def __init__(self, url, resize, reconnect_seconds=1.0):
        super().__init__(daemon=True)
        self._url = url
        self._resize = resize
        self._reconnect_seconds = reconnect_seconds
        self._stopping = threading.Event()

    def stop(self):
        self._stopping.set()
        self.join()

    def run(self):
        while not self._stopping.is_set():
            try:
                self._consume()
            except pika.exceptions.AMQPError:
                self._stopping.wait(self._reconnect_seconds)

    def _consume(self):
        with pika.BlockingConnection(pika.URLParameters(self._url)) as connection:
            channel = _open_channel(connection)
            channel.basic_qos(prefetch_count=1)
            channel.basic_consume("jobs", self._handle)
            while not self._stopping.is_set():
                connection.process_data_events(time_limit=0.1)

    def _handle(self, channel, delivery, properties, body):
        try:
            thumbnail = self._resize(body.decode())
        except OSError:
            if _failures_of(properties) + 1 < MAX_ATTEMPTS:
                channel.basic_reject(delivery.delivery_tag, requeue=False)
                return
            _publish(channel, "", "jobs.failed", body)
        else:
            _publish(channel, "photos", "photo.resized", thumbnail)
        channel.basic_ack(delivery.delivery_tag)
