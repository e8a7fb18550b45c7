"""Sends scikit-learn's handwritten digits to a topic as JSON, at a steady rate, until it is interrupted."""

import argparse
import json
import random
import time

from confluent_kafka import Producer
from sklearn.datasets import load_digits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("servers")
    parser.add_argument("--topic", default="digits")
    parser.add_argument("--rate", type=int, default=500, help="records a second")
    options = parser.parse_args()
    records = [
        json.dumps({"pixels": pixels.astype(int).tolist(), "label": int(label)})
        for pixels, label in zip(*load_digits(return_X_y=True), strict=True)
    ]
    producer, began, sent = Producer({"bootstrap.servers": options.servers}), time.monotonic(), 0
    while True:
        due = int((time.monotonic() - began) * options.rate)
        for record in random.choices(records, k=due - sent):
            producer.produce(options.topic, record)
        sent = due
        producer.flush()
        time.sleep(0.1)


if __name__ == "__main__":
    main()
