import pika
import pytest

from thumbnails import Worker, submit

HOUR_MS = 3_600_000


@pytest.fixture
def start_worker(vhost):
    workers = []

    def start(resize):
        workers.append(Worker(vhost.url, resize, reconnect_seconds=0.02))
        workers[-1].start()
        vhost.dev("wait/consumer", queue="jobs")

    yield start
    for worker in workers:
        worker.stop()


def shrink(photo):
    return f"small {photo}"


def test_a_photo_is_resized_and_announced(vhost, start_worker):
    resized = vhost.capture("photos", "photo.*")
    start_worker(shrink)

    submit(vhost.url, "cat.jpg")

    assert vhost.dev("wait/settlement", queue="jobs")["outcome"] == "acked"
    assert resized() == ["small cat.jpg"]


def test_a_broken_photo_is_tried_once_a_minute_and_then_set_aside(vhost, start_worker):
    start_ms = vhost.now_ms()
    attempt_seconds = []

    def fail(photo):
        attempt_seconds.append((vhost.now_ms() - start_ms) / 1000)
        raise OSError(f"{photo} is not an image")

    start_worker(fail)
    submit(vhost.url, "notes.txt")

    vhost.dev("clock/advance", ms=HOUR_MS)

    assert attempt_seconds == [0, 60, 120]
    assert vhost.dev("wait/message", queue="jobs.failed")["payload"] == "notes.txt"


def test_a_job_that_the_broker_refuses_is_reported(vhost):
    vhost.dev("faults/nack-publishes", count=1)

    with pytest.raises(pika.exceptions.NackError):
        submit(vhost.url, "cat.jpg")


def test_the_worker_comes_back_after_an_outage(vhost, start_worker):
    start_worker(shrink)

    vhost.dev("stop")
    with pytest.raises(pika.exceptions.AMQPConnectionError):
        submit(vhost.url, "cat.jpg")
    vhost.dev("start")
    submit(vhost.url, "dog.jpg")

    settlement = vhost.dev("wait/settlement", queue="jobs")
    assert (settlement["outcome"], settlement["message"]["payload"]) == ("acked", "dog.jpg")


def test_a_job_whose_connection_is_cut_is_done_again(vhost, start_worker):
    resized = vhost.capture("photos", "photo.*")
    attempts = []

    def cut_off_the_first_time(photo):
        attempts.append(photo)
        if len(attempts) == 1:
            vhost.dev("faults/drop-connections")
        return shrink(photo)

    submit(vhost.url, "cat.jpg")
    start_worker(cut_off_the_first_time)

    assert [vhost.dev("wait/settlement", queue="jobs")["outcome"] for _ in range(2)] == ["requeued", "acked"]
    assert resized() == ["small cat.jpg"]
