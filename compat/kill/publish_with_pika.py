"""Publishes numbered persistent messages, printing each one only once it is confirmed."""
import sys

import pika

url, exchange, label, limit = sys.argv[1:]
channel = pika.BlockingConnection(pika.URLParameters(url)).channel()
channel.confirm_delivery()
for number in range(int(limit)):
    body = f"{label} {number}"
    channel.basic_publish(exchange, "", body, pika.BasicProperties(delivery_mode=2), mandatory=True)
    print(body, flush=True)
