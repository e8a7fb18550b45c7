"""Reading Kafka against a bare loop, and how soon a job catches up with three times the load."""

import json
import random
import sys
import threading
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.json
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

import yarnml
from benchmarks.harness import Table, interleaved, run, sandbox

PARTITIONS = 4
RECORDS = 1_000_000
BATCH = 1024
REPEATS = 5

STEADY_RATE = 200  # records a second, of the 320 that one trainer takes
TRAINER = """
import time, yarnml.data
from yarnml import checkpoint
events = yarnml.data.open("events", even=False, position=checkpoint.latest())
for batch in events.batches(32):
    time.sleep(0.1)
with checkpoint.save(int(time.time())) as folder:
    events.save_position(folder)
"""


def new_topic(servers: str, name: str) -> Producer:
    admin = AdminClient({"bootstrap.servers": servers})
    admin.create_topics([NewTopic(name, PARTITIONS)])[name].result()
    return Producer({"bootstrap.servers": servers, "queue.buffering.max.messages": 0})


def fill(servers: str) -> None:
    producer, draw = new_topic(servers, "filled"), random.Random(0)
    kinds = [{"features": [round(draw.random(), 4) for _ in range(16)], "label": n % 2} for n in range(1000)]
    records = [json.dumps(each).encode() for each in kinds]
    for number in range(RECORDS):
        producer.produce("filled", records[number % len(records)], partition=number % PARTITIONS)
    producer.flush()


def ours(servers: str, **options: object) -> dict[str, float]:
    began = time.perf_counter()
    stream = yarnml.data.open(f"kafka://{servers}/filled", **options)
    assert sum(map(len, stream.batches(BATCH, follow=False))) == RECORDS
    return {"rate": RECORDS / (time.perf_counter() - began) / 1000}


def bare(servers: str, *, by_python: bool) -> dict[str, float]:
    """With a short backoff, without which librdkafka would stall for a second each time its queue is full."""
    began, rows = time.perf_counter(), 0
    consumer = Consumer({"bootstrap.servers": servers, "group.id": "bare", "fetch.queue.backoff.ms": 5})
    consumer.assign([TopicPartition("filled", partition, 0) for partition in range(PARTITIONS)])
    while rows < RECORDS:
        values = [each.value() for each in consumer.consume(min(BATCH, RECORDS - rows), 60) if not each.error()]
        if by_python:
            rows += len(pa.RecordBatch.from_pylist(list(map(json.loads, values))))
        else:
            rows += len(pyarrow.json.read_json(pa.BufferReader(b"\n".join(values))))
    seconds = time.perf_counter() - began
    consumer.close()
    return {"rate": RECORDS / seconds / 1000}


def throughput(table: Table, servers: str) -> None:
    fill(servers)
    contenders = {
        "json": lambda: ours(servers),
        "shuffled": lambda: ours(servers, shuffle=True),
        "bare json": lambda: bare(servers, by_python=False),
        "decoder": lambda: ours(servers, decoder=json.loads),
        "bare decoder": lambda: bare(servers, by_python=True),
    }
    rates = {name: samples["rate"] for name, samples in interleaved(contenders, REPEATS).items()}
    for what, name, baseline in (
        ("JSON", "json", "bare json"),
        ("The same, shuffled, against the unshuffled loop", "shuffled", "bare json"),
        ("A decoder in Python", "decoder", "bare decoder"),
    ):
        table.compare(what, rates[name], rates[baseline], None, "k/s", least=0.8)


def seconds_to_recover(servers: str, scratch: Path, number: int) -> float:
    """From the moment at which the load triples, to the lag's peak. It must then fall to half of that."""
    name, rate, is_over = f"live-{number}", STEADY_RATE, threading.Event()
    producer = new_topic(servers, name)

    def send() -> None:
        due = time.monotonic()
        while not is_over.wait(max(0, (due := due + 0.1) - time.monotonic())):
            for _ in range(rate // 10):
                producer.produce(name, b'{"x": 1}')
        producer.flush(30)

    spec = yarnml.Spec(
        command=["python", "-c", TRAINER],
        roles={"worker": {"min_instances": 1, "max_instances": 6, "memory": "512m"}},
        inputs={"events": {"kafka": {"servers": servers, "topic": name, "start": "latest"}}},
        checkpoints=f"hdfs:///{scratch.name}/{name}",
    )
    job = yarnml.submit(spec)
    try:
        while "events.load" not in job.status().metrics:
            time.sleep(0.5)
        threading.Thread(target=send, daemon=True).start()
        time.sleep(10)
        assert job.status().sizes["worker"].instances == 1
        rate, tripled_at, lags = 3 * rate, time.monotonic(), [(0.0, 0.0)]
        while max(lags)[0] < 2000 or lags[-1][0] > max(lags)[0] / 2:
            assert time.monotonic() - tripled_at < 300, lags
            time.sleep(0.5)
            lags.append((job.status().metrics["events.lag"], time.monotonic() - tripled_at))
        print(f"Grew to {job.status().sizes['worker'].instances}, at a lag of {max(lags)[0]:.0f}", file=sys.stderr)
        return max(lags)[1]
    finally:
        is_over.set()
        job.kill()


def main(parts: list[str]) -> None:
    with sandbox("--kafka") as scratch:
        servers, table = json.loads(run("yarnml", "sandbox", "status", "--json"))["kafka"], Table()
        if "throughput" in parts:
            throughput(table, servers)
        if "load" in parts:
            times = [seconds_to_recover(servers, scratch, number) for number in range(3)]
            table.bound("From three times the load to a falling lag", times, 60, "s")
    sys.exit(table.missed)


if __name__ == "__main__":
    main(sys.argv[1:] or ["throughput", "load"])
