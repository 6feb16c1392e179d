"""A Celery application: its worker, and the callers that give it work."""
import os
import sys
import time

import celery
import kombu

SCENARIO, NAME = sys.argv[1:]
WORKER = f"worker@{NAME}"

app = celery.Celery("compat", broker=os.environ["AMQP_URL"], backend="rpc://")
app.conf.update(
    broker_heartbeat=int(os.environ["AMQP_HEARTBEAT"]),
    task_queues=[kombu.Queue(NAME, kombu.Exchange(NAME, auto_delete=True), NAME, auto_delete=True)],
    task_default_queue=NAME,
    task_acks_late=True,
    # Remote control would otherwise reach every Celery worker in the vhost.
    control_exchange=NAME,
    # A connection that the broker drops is a failure here, not something to recover from.
    broker_connection_retry=False,
    task_publish_retry=False,
)


@app.task
def add(a, b):
    return a + b


@app.task
def divide(a, b):
    return a / b


@app.task
def now():
    return time.time()


@app.task(bind=True, max_retries=5, default_retry_delay=0.1)
def flaky(self, failures):
    if self.request.retries < failures:
        raise self.retry()
    return self.request.retries


def expect(actual, expected):
    assert actual == expected, f"expected {expected!r}, got {actual!r}"


def version():
    print(f"{celery.__version__} (kombu {kombu.__version__})")


def worker():
    app.worker_main(["--quiet", "worker", "--concurrency=2", "--loglevel=INFO", f"--hostname={WORKER}"])


def rpc_results():
    results = [add.delay(n, n) for n in range(20)]
    expect([result.get() for result in results], list(range(0, 40, 2)))
    expect((add.s(1, 2) | add.s(10)).delay().get(), 13)


def failure():
    result = divide.delay(1, 0)
    expect((type(result.get(propagate=False)), result.state), (ZeroDivisionError, "FAILURE"))


def countdown():
    sent_at = time.time()
    later, at_once = now.apply_async(countdown=2), now.delay()
    assert at_once.get() < later.get(), "the task with a countdown held up the one behind it"
    assert later.get() >= sent_at + 2, f"it ran after only {later.get() - sent_at} s"


def retry():
    expect(flaky.delay(failures=2).get(), 2)


def remote_control():
    expect(app.control.ping([WORKER], timeout=10), [{WORKER: {"ok": "pong"}}])


globals()[SCENARIO]()
