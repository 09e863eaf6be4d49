import numpy as np
import pytest

from mwes import Error
from mwes.body.geometry import knee_bends
from mwes.body.reading import read_all
from mwes.demo import ACTIONS, ROUTINES, perform, write_library
from mwes.formats.labels import read_labels


def test_the_library_reads_back_with_its_labels(tmp_path):
    paths = write_library(tmp_path)
    motions = {motion.name: motion for motion in read_all(tmp_path)}
    labels, stretches = read_labels(tmp_path / "labels.csv"), read_labels(tmp_path / "actions.csv")
    assert {row.name for row in labels} == set(motions) == {path.stem for path in paths}
    assert len({motion.duration for motion in motions.values()}) > len(motions) / 2
    for row in labels:
        own = [stretch for stretch in stretches if stretch.name == row.name]
        assert tuple(stretch.label for stretch in own) == ROUTINES[row.label]
        assert own[-1].end < motions[row.name].duration


@pytest.mark.parametrize("action", ACTIONS)
def test_an_action_moves_as_a_person_can(action):
    positions = perform([action], seed=5).positions
    lowest = positions[:, [11, 14], 1].min(axis=1)
    assert lowest.min() > 0.03
    assert np.median(lowest) < 0.2
    assert 0.02 < np.linalg.norm(np.diff(positions, axis=0), axis=2).max() < 0.5
    assert knee_bends(positions).min() > 0


def test_a_seed_repeats_and_another_differs():
    first, again, other = (perform(["wave", "bow"], seed).positions for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first[0], other[0], atol=0.01)


def test_an_unknown_action_is_named():
    with pytest.raises(Error, match="no action is called fly"):
        perform(["fly"], 0)
