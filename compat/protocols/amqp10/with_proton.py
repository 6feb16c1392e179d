"""Everyday work, done with Qpid Proton: with_proton.py PORT PATTERN"""
import sys
import uuid

from proton import Delivery, Message, Terminus, symbol
from proton.reactor import AtMostOnce, LinkOption
from proton.utils import BlockingConnection

port, pattern = sys.argv[1:]
connection = BlockingConnection(f"amqp://guest:guest@127.0.0.1:{port}", timeout=20, allowed_mechs="PLAIN", heartbeat=10)


class Paired(AtMostOnce):
    def apply(self, link):
        super().apply(link)
        link.source.address = link.target.address = "/management"
        link.properties = {symbol("paired"): True}


class Dynamic(LinkOption):
    def __init__(self, capability):
        self.capability = capability

    def apply(self, link):
        link.source.expiry_policy = Terminus.EXPIRE_WITH_LINK
        capabilities = link.source.capabilities
        capabilities.put_array(False, capabilities.SYMBOL)
        capabilities.enter()
        capabilities.put_symbol(self.capability)
        capabilities.exit()


requests = connection.create_sender("/management", options=Paired())
responses = connection.create_receiver("/management", credit=10, options=Paired())


def declare(queue, arguments):
    body = {"arguments": arguments}
    requests.send(Message(id="r", address=f"/queues/{queue}", subject="PUT", reply_to="$me", body=body))
    assert responses.receive().subject in ("200", "201")
    return f"/queues/{queue}"


def work_queue():
    jobs = declare("proton-jobs", {"x-queue-type": "quorum"})
    bodies = [f"job {number}" for number in range(50)] + [b"x" * 300_000]
    sender = connection.create_sender(jobs)
    for body in bodies:
        assert sender.send(Message(body=body, durable=True)).remote_state == Delivery.ACCEPTED
    worker = connection.create_receiver(jobs, credit=5)
    assert worker.receive().body == bodies[0]
    worker.release(delivered=False)
    done = []
    for _ in bodies:
        message = worker.receive()
        assert message.first_acquirer == (message.body != bodies[0])
        done.append(message.body if isinstance(message.body, str) else bytes(message.body))
        worker.accept()
    assert set(done) == set(bodies)


def rpc():
    address = declare("proton-rpc", {})
    sender, server = connection.create_sender(address), connection.create_receiver(address)
    answers = connection.create_sender(None)
    for options in ([Dynamic("temporary-queue")], [Dynamic("rabbitmq:volatile-queue"), AtMostOnce()]):
        replies = connection.create_receiver(None, credit=5, dynamic=True, options=options)
        request_id = uuid.uuid4()
        sender.send(Message(id=request_id, reply_to=replies.remote_source.address, body=[2, 2**60]))
        request = server.receive()
        answers.send(Message(address=request.reply_to, correlation_id=request.id, body=sum(request.body)))
        server.accept()
        reply = replies.receive()
        assert (reply.correlation_id, reply.body) == (request_id, 2**60 + 2)


def retry():
    def dead_letters_to(queue):
        return {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue}

    work = declare("proton-work", dead_letters_to("proton-wait"))
    declare("proton-wait", {**dead_letters_to("proton-work"), "x-message-ttl": 50})
    connection.create_sender(work).send(Message(subject="invoice", properties={"n": 1}, body="flaky"))
    worker = connection.create_receiver(work)
    for _ in range(2):
        worker.receive()
        worker.reject()
    message = worker.receive()
    worker.accept()
    deaths = [(death["queue"], death["reason"], death["count"]) for death in message.annotations["x-opt-deaths"]]
    assert deaths == [("proton-wait", "expired", 2), ("proton-work", "rejected", 2)], deaths
    assert (message.subject, message.properties, message.body) == ("invoice", {"n": 1}, "flaky")


{"work_queue": work_queue, "rpc": rpc, "retry": retry}[pattern]()
connection.close()
