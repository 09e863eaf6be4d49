from benchmarks.viewer import crowd
from tests.samples import library


def test_twenty_clients_get_right_answers_while_another_process_indexes():
    tally = crowd(library(2), clients=20, seconds=2)
    assert tally.faults == []
    assert len(tally.waits) >= 100
    assert tally.indexed > 0
