import json

from hypothesis import given
from hypothesis import strategies as st

from yarnml.protocol.offsets import Offsets, Span, split


def records(spans):
    return [
        (each.partition, each.start + bit)
        for each in spans
        for bit in range(each.bits.bit_length())
        if each.bits >> bit & 1
    ]


@given(
    st.lists(
        st.tuples(st.integers(0, 2), st.integers(0, 40), st.integers(0, 30), st.integers(0, 30), st.integers(1, 3))
    )
)
def test_each_record_is_consumed_once_however_it_is_taken_given_back_and_stored(turns):
    ledger, ends, consumed = Offsets({}), {}, []
    for partition, growth, wanted, used, width in turns:
        ends[partition] = ends.get(partition, 0) + growth
        ledger.learn(ends, {})
        backlog = ledger.backlog
        taken = ledger.take(wanted, width)
        assert len(records(taken)) == min(wanted, backlog)
        head, rest = split(taken, used)
        consumed += records(head)
        ledger = Offsets.from_dict(json.loads(json.dumps(ledger.with_unread(rest).to_dict())))
    ledger.learn(ends, {})
    everything = [(partition, offset) for partition, end in sorted(ends.items()) for offset in range(end)]
    assert sorted(consumed + records(ledger.take(10**6))) == everything


def test_partitions_give_in_proportion_to_what_waits_in_them():
    ledger = Offsets({0: 0, 1: 0}, ends={0: 900, 1: 100})
    assert [span.size for span in ledger.take(100)] == [90, 10]


def test_only_what_was_unread_counts_as_lost_and_the_group_sees_the_first_that_remains():
    ledger = Offsets({0: 10, 1: 10}, [Span(0, 2, 0b10101), Span(1, 4, 0b11)])
    assert ledger.firsts() == {0: 2, 1: 4}
    ledger.learn({0: 50, 1: 50}, {0: 5, 1: 20})
    assert (ledger.lost, ledger.firsts()) == (2 + 2 + 10, {0: 6, 1: 20})
