"""Paho at its usual work: with_paho.py HOST PORT tcp|websockets"""
import queue
import socket
import sys

import paho.mqtt.client as mqtt
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

host, port, transport = sys.argv[1:]
TIMEOUT = 10


def connect(protocol, will=None):
    """Returns a connected client, and a queue of its SUBACKs and messages."""
    # Paho 2 asks which form its callbacks have. These take any.
    api = [mqtt.CallbackAPIVersion.VERSION2] if hasattr(mqtt, "CallbackAPIVersion") else []
    client = mqtt.Client(*api, protocol=protocol, transport=transport, reconnect_on_failure=False)
    events = queue.Queue()
    client.ws_set_options(path="/ws")
    client.username_pw_set("guest", "guest")
    client.on_connect = client.on_subscribe = lambda *_: events.put(None)
    client.on_message = lambda _client, _data, message: events.put(message)
    if will:
        client.will_set(will, "gone", qos=1)
    client.connect(host, int(port))
    client.loop_start()
    events.get(timeout=TIMEOUT)
    return client, events


watcher, seen = connect(mqtt.MQTTv5)
watcher.subscribe("paho/#", qos=1)
seen.get(timeout=TIMEOUT)

old, _ = connect(mqtt.MQTTv311, will="paho/will")
for number in range(100):
    old.publish("paho/count", str(number), qos=1)
assert [int(seen.get(timeout=TIMEOUT).payload) for _ in range(100)] == list(range(100))

properties = Properties(PacketTypes.PUBLISH)
properties.UserProperty = [("b", "1"), ("a", "2"), ("b", "3")]
properties.ContentType = "text/plain"
watcher.publish("paho/properties", "m", qos=1, properties=properties)
message = seen.get(timeout=TIMEOUT)
assert message.properties.UserProperty == [("b", "1"), ("a", "2"), ("b", "3")], message.properties
assert message.properties.ContentType == "text/plain"

with socket.fromfd(old.socket().fileno(), socket.AF_INET, socket.SOCK_STREAM) as cut:
    cut.shutdown(socket.SHUT_RDWR)
message = seen.get(timeout=TIMEOUT)
assert (message.topic, message.payload) == ("paho/will", b"gone")
watcher.disconnect()
