import yarnml.data
from yarnml.data.kafka.gauge import Gauge


def test_waiting_for_a_topic_that_runs_dry_is_not_blamed_on_reading():
    gauge = Gauge("events", size=10, ranks=1, most_bytes=1000, most_seconds=None)
    before = yarnml.data.stats().seconds_waiting
    gauge.sample(arrived=0)
    gauge.note_wait(3)
    gauge.rest(0.01)
    gauge.note_wait(50)
    assert round(yarnml.data.stats().seconds_waiting - before, 6) == 3
