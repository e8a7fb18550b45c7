"""Reading topics from a real broker: alone, in jobs under --local, and once on YARN."""

import datetime
import io
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from base64 import b64decode
from collections import Counter
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from confluent_kafka import Consumer, Producer
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from sklearn.datasets import load_digits

import yarnml as api
from tests.support.cluster import Sandbox, get
from tests.support.examples import SPECS
from tests.support.kafka import Topic, kill_broker
from tests.support.waiting import eventually

PASSWORD = "correct-horse-battery"


def self_signed(folder):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=localhost")
    now, day = datetime.datetime.now(datetime.timezone.utc), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
    certificate = builder.sign(key, hashes.SHA256()).public_bytes(pem := serialization.Encoding.PEM)
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / "ca.pem").write_bytes(certificate)
    (folder / "broker.pem").write_bytes(private + certificate)


def free_ports(count):
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in listeners]
    for listener in listeners:
        listener.close()
    return ports


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    """Its broker has a second listener, with TLS and a password."""
    sandbox = Sandbox(folder := tmp_path_factory.mktemp("cluster"))
    self_signed(folder)
    plain, secure, controller = free_ports(3)
    clients = f"CLIENT://127.0.0.1:{plain},SECURE://localhost:{secure}"
    login = f'org.apache.kafka.common.security.plain.PlainLoginModule required user_ana="{PASSWORD}";'
    settings = {
        "listeners": f"{clients},CONTROLLER://127.0.0.1:{controller}",
        "advertised.listeners": clients,
        "controller.quorum.voters": f"1@127.0.0.1:{controller}",
        "listener.security.protocol.map": "CLIENT:PLAINTEXT,SECURE:SASL_SSL,CONTROLLER:PLAINTEXT",
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.secure.plain.sasl.jaas.config": login,
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "broker.pem",
        "broker.session.timeout.ms": 3000,  # or one that was killed takes long to be let in again
        "broker.heartbeat.interval.ms": 500,
    }
    sandbox.secure_servers, sandbox.authority = f"localhost:{secure}", str(folder / "ca.pem")
    try:
        sandbox.up("--kafka", "--nodes=2", *(f"--set=kafka.{key}={value}" for key, value in settings.items()))
        yield sandbox
    finally:
        sandbox.down()


@pytest.fixture
def topic(sandbox):
    return Topic(sandbox.status["kafka"])


def ids(batches):
    return [each for batch in batches for each in batch["id"].to_pylist()]


def read_all(topic, size=10, **options):
    return ids(api.data.open(topic.url, **options).batches(size, follow=False))


def test_batches_are_whole_and_mixed_and_a_position_resumes_at_the_very_next_record(topic):
    topic.send(range(3000))
    stream = api.data.open(topic.url, shuffle=True, columns=["id", "_partition"])
    first = list(islice(stream.batches(50), 17))
    assert {len(batch) for batch in first} == {50}
    assert set(first[0]["_partition"].to_pylist()) == {0, 1, 2}
    assert ids(first[:1]) != sorted(ids(first[:1]))
    position = json.loads(json.dumps(stream.position()))
    assert sorted(ids(first) + read_all(topic, position=position)) == list(range(3000))
    assert sorted(ids(first) + ids(stream.batches(7, follow=False))) == list(range(3000))


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_position_is_exact_in_a_round_that_came_in_many_lots(topic, shuffle):
    topic.send([b"bad" if number % 997 == 0 else number for number in range(40_000)])
    options = {"shuffle": shuffle, "kafka": {"bad_records": "skip"}}
    stream = api.data.open(topic.url, **options)
    first = ids(islice(stream.batches(1000), 15))
    rest = read_all(topic, 1000, position=stream.position(), **options)
    assert sorted(first + rest) == [number for number in range(40_000) if number % 997]


def test_the_group_goes_on_showing_the_offsets_after_a_brokers_restart(sandbox, topic):
    batches = api.data.open(topic.send(range(30)).url, kafka={"group": "steady"}).batches(10)
    reader = threading.Thread(target=lambda: list(islice(batches, 7)), daemon=True)
    reader.start()
    eventually(lambda: topic.committed("steady") == 30)
    kill_broker(sandbox)()
    topic.send(range(30))
    eventually(lambda: topic.committed("steady") == 60, seconds=60)
    topic.send(range(10))
    reader.join()
    batches.close()


def test_a_group_with_another_consumer_is_warned_of_and_the_reading_goes_on(topic, caplog):
    with closing(Consumer(topic.settings | {"group.id": "taken"})) as other:
        other.subscribe([topic.send(range(30)).name])
        eventually(lambda: other.poll(0.1) is None and other.assignment())
        with closing(api.data.open(topic.url, kafka={"group": "taken"}).batches(10)) as batches:
            first = next(batches)
            eventually(lambda: 'The group "taken" does not take the offsets' in caplog.text)
            assert sorted(ids([first, *islice(batches, 2)])) == list(range(30))


def test_a_trickle_comes_in_short_batches_and_new_partitions_are_read_from_their_start(topic):
    batches = api.data.open(topic.send(range(3)).url).batches(100, linger=0.1)
    assert sorted(ids([next(batches)])) == [0, 1, 2]
    topic.grow(5)
    topic.send(range(3, 13))
    seen = []
    while len(seen) < 10:
        seen += ids([next(batches)])
    assert sorted(seen) == list(range(3, 13))
    batches.close()


def test_arrow_raw_bytes_and_a_decoder(sandbox):
    def as_arrow(*numbers):
        with pa.ipc.new_stream(sink := pa.BufferOutputStream(), pa.schema({"id": pa.int64()})) as writer:
            writer.write(pa.table({"id": pa.array(numbers, pa.int64())}))
        return sink.getvalue().to_pybytes()

    arrow = Topic(sandbox.status["kafka"]).send([as_arrow(0, 1, 2), as_arrow(), as_arrow(3), as_arrow(4, 5)])
    assert sorted(read_all(arrow, 2, format="arrow", shuffle=True)) == list(range(6))
    text = Topic(sandbox.status["kafka"], partitions=1).send([b"7", b"8"])
    [raw] = api.data.open(text.url, format="raw", columns=["value", "_offset"]).batches(2, follow=False)
    assert raw.to_pydict() == {"value": [b"7", b"8"], "_offset": [0, 1]}
    assert read_all(text, decoder=lambda value: {"id": int(value)}) == [7, 8]


def test_a_bad_record_is_fatal_or_counted_and_set_aside(sandbox, tmp_path):
    topic = Topic(sandbox.status["kafka"], partitions=1).send([0, 1, b'{"id": ', 2, None, 3])
    with pytest.raises(api.data.DataError, match=r"bad record at offset 2 of partition 0: it is not JSON.*bad_records"):
        read_all(topic)
    stream = api.data.open(topic.url, kafka={"bad_records": f"file://{tmp_path}/bad"})
    assert (ids(stream.batches(10, follow=False)), stream.position()["bad"]) == ([0, 1, 2, 3], 2)
    aside = [json.loads(line) for file in (tmp_path / "bad").iterdir() for line in file.read_text().splitlines()]
    assert [(each["offset"], each["value"] and b64decode(each["value"])) for each in aside] == [
        (2, b'{"id": '),
        (4, None),
    ]


def test_offsets_lost_to_retention_are_fatal_or_counted(topic):
    stream = api.data.open(topic.send(range(300)).url)
    position = stream.position()
    topic.lose_before(1, 40)
    with pytest.raises(api.data.DataError, match=r"partition 1, has lost 40 offsets from 0 on .* `lost_offsets: skip`"):
        read_all(topic, position=position)
    stream = api.data.open(topic.url, position=position, kafka={"lost_offsets": "skip"})
    left = [each for each in range(300) if each % 3 != 1 or each > 120]
    assert (sorted(ids(stream.batches(10, follow=False))), stream.position()["lost"]) == (left, 40)


def test_aborted_transactions_are_left_out(topic):
    producer = Producer(topic.settings | {"transactional.id": topic.name})
    producer.init_transactions(60)
    for first in range(0, 60, 6):
        producer.begin_transaction()
        topic.send(range(first, first + 6), producer)
        (producer.abort_transaction if first % 12 else producer.commit_transaction)(60)
    expected = [each for each in range(60) if each % 12 < 6]
    eventually(lambda: sorted(read_all(topic, 4)) == expected)  # the markers follow the commit


def test_a_start_in_time_and_a_position_of_another_topic(topic, sandbox):
    topic.send(range(6))
    stream = api.data.open(topic.url, kafka={"start": "latest"})
    topic.send(range(6, 9))
    assert sorted(ids(stream.batches(5, follow=False))) == [6, 7, 8]
    assert read_all(topic, kafka={"start": "2999-01-01T00:00:00Z"}) == []
    with pytest.raises(api.UsageError, match="was made again, or is a copy"):
        read_all(topic, position=stream.position() | {"topic_id": "another"})


def test_a_missing_topic_is_refused_at_submission(sandbox, yarnml, spec):
    job = spec(command="true", inputs={"events": {"kafka": {"servers": sandbox.status["kafka"], "topic": "evnets"}}})
    assert "does not exist. Check its name" in yarnml("submit", "--local", job, code=2).stderr


def test_a_password_reaches_the_broker_and_no_file_or_log(topic, sandbox, yarnml, spec, monkeypatch):
    settings = {"security.protocol": "SASL_SSL", "sasl.mechanism": "PLAIN", "ssl.ca.location": sandbox.authority}
    settings |= {"sasl.username": "ana", "sasl.password": {"secret": "WORD"}}
    job = spec(
        command=["python", "-c", "import yarnml; print(*map(len, yarnml.data.open('e').batches(9, follow=False)))"],
        inputs={"e": {"kafka": {"servers": sandbox.secure_servers, "topic": topic.name, "settings": settings}}},
        secrets={"WORD": {"env": "WORD"}},
    )
    topic.send(range(9))
    monkeypatch.setenv("WORD", PASSWORD)
    done = yarnml("submit", "--local", job)
    assert done.lines_of("worker:0") == ["9"]
    monkeypatch.setenv("WORD", f"not-{PASSWORD}")
    refused = yarnml("submit", "--local", job, code=1)
    assert "refused the connection" in refused.stderr
    kept = [path for path in Path(os.environ["XDG_STATE_HOME"]).rglob("*") if path.is_file()]
    assert any(path.name == "record.json" for path in kept)
    texts = [done.stderr, refused.stderr, *(path.read_text(errors="replace") for path in kept)]
    assert not any(PASSWORD in text for text in texts)


# The "model" is the records that the ranks have seen. Each saves its own as a part, and only rank 0's has the position.
IN_STEP = """
import json, os, time, yarnml.data
from yarnml import checkpoint
rank, ranks = int(os.environ["YARNML_INDEX"]), len(json.loads(os.environ["YARNML_CLUSTER"])["worker"])
last = checkpoint.latest()
if ranks == 2 and not last:  # the third container was late, and the gang is about to grow
    time.sleep(600)
seen = [row for part in last.folder.glob("*/seen") for row in json.loads(part.read_text())] if last and not rank else []
events, step = yarnml.data.open("events", shuffle=True, position=last), last.step if last else 0
def save():
    with checkpoint.save(step, part=rank, parts=ranks) as folder:
        (folder / "seen").write_text(json.dumps(seen))
        rank or events.save_position(folder)
for batch in events.batches(5, linger=0.2):
    assert len(batch)
    seen, step = seen + batch["id"].to_pylist(), step + 1
    if step % 7 == 0:
        save()
    if step == 10 and not last:
        print("waiting", os.getpid())
        time.sleep(600)
save()
print("ended", json.dumps({"step": step, "seen": seen}))
"""


def test_more_ranks_than_partitions_learn_each_record_once_through_a_kill_a_resize_and_a_broker_restart(
    sandbox, yarnml, spec, monkeypatch
):
    monkeypatch.setenv("YARNML_SANDBOX", str(sandbox.root))
    topic = Topic(sandbox.status["kafka"], partitions=2)
    topic.send([*range(300), *[b"bad"] * 40, *range(300, 600)])
    job = spec(
        command=["python", "-c", IN_STEP],
        roles={"worker": {"min_instances": 2, "max_instances": 3, "autoscale": False, "memory": "1g"}},
        inputs={"events": {"kafka": topic.input["kafka"] | {"bad_records": "hdfs:///rejected", "group": "watched"}}},
        checkpoints="hdfs:///saved",
        restarts={"on_failure": 1},
    )
    job_id = yarnml.detach(job)

    def endings():
        lines = yarnml("logs", job_id).stdout.splitlines()
        return [json.loads(line.partition("ended ")[2]) for line in lines if "] ended " in line]

    waiting = yarnml.wait_for_log(job_id, "] waiting", count=3)
    eventually(lambda: yarnml.json("status", job_id)["checkpoint"] == 7)
    os.kill(int(waiting.rpartition("] waiting ")[2].split()[0]), signal.SIGKILL)
    eventually(lambda: topic.committed("watched") >= 630)

    yarnml("scale", job_id, "worker", 2)
    yarnml.wait_for_log(job_id, "ended", count=3)
    eventually(lambda: [each["state"] for each in yarnml.json("status", job_id)["tasks"]].count("RUNNING") == 2)
    consumed = sum(len(each["seen"]) for each in endings())
    total = 700 + (700 - consumed) % 2  # one record is too few for two ranks
    kill_broker(sandbox)()
    topic.send(range(600, total))
    eventually(lambda: topic.committed("watched") == total + 40)
    yarnml("stop", job_id)
    status = yarnml.json("wait", job_id)
    before, after = endings()[:3], endings()[3:]
    assert len({each["step"] for each in before}) == 1
    assert {each["step"] for each in after} == {status["checkpoint"]}
    assert sorted(row for each in after for row in each["seen"]) == list(range(total))
    assert (status["metrics"]["events.lag"], status["metrics"]["events.bad_records"]) == (0, 40)
    assert sandbox.names_in("/rejected")


# worker:1 dies with records in its hands, and starts again alone.
AT_THEIR_OWN_PACE = """
import os, sys, time, yarnml.data
for step, batch in enumerate(yarnml.data.open("events", even=False, shuffle=True).batches(10, follow=False)):
    if step == 3 and (os.environ["YARNML_INDEX"], os.environ["YARNML_ATTEMPT"]) == ("1", "1"):
        os.mkdir(sys.argv[1])
        os._exit(1)
    print(*batch["id"].to_pylist())
    time.sleep(0 if os.path.exists(sys.argv[1]) else 0.2)
"""


def test_readers_at_their_own_pace_lose_nothing_to_a_kill_and_repeat_only_what_it_held(topic, yarnml, spec, tmp_path):
    topic.send(range(3000))
    job = spec(
        command=["python", "-c", AT_THEIR_OWN_PACE, str(tmp_path / "died")],
        roles={"worker": {"instances": 2, "restart": "alone"}},
        inputs={"events": topic.input},
        restarts={"on_failure": 1},
    )
    done = yarnml("submit", "--local", job)
    seen = Counter(
        int(word) for task in ("worker:0", "worker:1") for line in done.lines_of(task) for word in line.split()
    )
    assert (tmp_path / "died").exists()
    assert sorted(seen) == list(range(3000))
    assert seen.total() - 3000 <= 30


WAITS = """
import time, yarnml.data
for batch in yarnml.data.open("events", even=False).batches(10):
    time.sleep(0.1)
"""


def test_a_role_grows_with_its_lag_and_shrinks_when_idle(topic, yarnml, spec):
    role = {"min_instances": 1, "max_instances": 2, "autoscale": {"grow_after": "1s", "shrink_after": "2s"}}
    job_id = yarnml.detach(
        "--local", spec(command=["python", "-c", WAITS], roles={"worker": role}, inputs={"events": topic.input})
    )

    def size():
        return yarnml.json("status", job_id)["sizes"]["worker"]["instances"]

    eventually(lambda: yarnml.json("status", job_id)["metrics"].get("events.load") == 0)
    assert size() == 1
    has_grown = threading.Event()

    def flood():
        producer = Producer(topic.settings)  # a new one for each send would be too slow to make a lag
        while not has_grown.is_set():
            topic.send(range(30), producer)
            time.sleep(0.1)

    (sender := threading.Thread(target=flood)).start()
    try:
        eventually(lambda: size() == 2)
    finally:
        has_grown.set()
        sender.join()
    eventually(lambda: size() == 1)


def test_the_example_publishes_as_it_learns_and_stops_with_a_checkpoint(sandbox, yarnml, monkeypatch):
    monkeypatch.setenv("YARNML_SANDBOX", str(sandbox.root))
    topic = Topic(sandbox.status["kafka"], name="digits")
    producer = subprocess.Popen([sys.executable, SPECS / "kafka/produce.py", topic.servers, "--rate=1000"])
    try:
        job_id = yarnml.detach(SPECS / "kafka/spec.yaml", "-p", f"servers={topic.servers}", "-p", "every=2")
        yarnml.wait_for_log(job_id, "Saved and published", count=2)
        series = json.loads(get(yarnml.json("status", job_id)["links"]["page"] + "series")[1])["series"]
        assert {"digits.lag", "worker.size", "loss"} <= {each["name"] for each in series}
        yarnml("stop", job_id)
    finally:
        producer.kill()
        producer.wait()
    status = yarnml.json("wait", job_id)
    saves = [line for line in yarnml("logs", job_id, "worker:0").stdout.splitlines() if line.startswith("Saved")]
    assert saves[-1] == f"Saved and published step {status['checkpoint']}"
    newest = max(sandbox.names_in("/models/digits-live"), key=int)
    weights, (pixels, labels) = (
        np.load(io.BytesIO(sandbox.read(f"/models/digits-live/{newest}/weights.npz"))),
        load_digits(return_X_y=True),
    )
    assert np.mean(np.argmax(pixels / 16 @ weights["w"] + weights["b"], axis=1) == labels) > 0.85
