"""Gives each test a vhost of its own on the broker of `leveret exec`, so that tests can run in parallel."""

import base64
import http.client
import json
import os
import uuid
from urllib.parse import unquote, urlsplit

import pytest


def api(method, path, body=None):
    """Calls the HTTP API. A wait that times out fails the test with the broker's account of what did happen."""
    url = urlsplit(os.environ["LEVERET_HTTP_URL"])
    login = base64.b64encode(unquote(f"{url.username}:{url.password}").encode()).decode()
    connection = http.client.HTTPConnection(url.hostname, url.port, timeout=60)
    try:
        headers = {"Authorization": f"Basic {login}", "Content-Type": "application/json"}
        connection.request(method, f"/api/{path}", None if body is None else json.dumps(body), headers)
        response = connection.getresponse()
        answer = json.loads(response.read() or "null")
    finally:
        connection.close()
    if response.status >= 300:
        pytest.fail(f"{method} {path}: {answer['reason']}")
    return answer


class Vhost:
    def __init__(self, name):
        self.name = name
        self.url = urlsplit(os.environ["AMQP_URL"])._replace(path=f"/{name}").geturl()

    def dev(self, route, **fields):
        """Posts to one of the routes of --dev, for this vhost alone."""
        return api("POST", f"dev/{route}", {"vhost": self.name, **fields})

    def now_ms(self):
        return api("GET", f"dev/clock?vhost={self.name}")["now"]

    def capture(self, exchange, pattern):
        """Returns a function that lists the bodies that have been captured so far."""
        capture = self.dev("captures", exchange=exchange, pattern=pattern)["id"]
        return lambda: [message["payload"] for message in api("GET", f"dev/captures/{capture}")]


def pytest_configure():
    if "LEVERET_HTTP_URL" not in os.environ:
        raise pytest.UsageError("Run this suite with: leveret exec --clock manual -- pytest")


@pytest.fixture
def vhost():
    name = f"test-{uuid.uuid4()}"
    api("PUT", f"vhosts/{name}")
    yield Vhost(name)
    api("DELETE", f"vhosts/{name}")
