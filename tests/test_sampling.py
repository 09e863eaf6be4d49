from collections import Counter

from mwes._util.sampling import sample

NAMES = [
    f"subject{subject:03}/{action}" for subject in range(500) for action in ("walk", "run", "sit", "hop")
]


def test_a_sample_keeps_the_order_and_is_fair_to_names_that_take_turns():
    drawn = sample(NAMES, 500)
    assert drawn == [name for name in NAMES if name in set(drawn)]
    assert len(drawn) == 500
    assert min(Counter(name.partition("/")[2] for name in drawn).values()) > 100


def test_a_sample_outlasts_other_names():
    drawn = sample(NAMES, 100)
    assert set(sample(NAMES[::-1], 100)) == set(drawn)
    assert len(set(sample([*NAMES, "new"], 100)) - set(drawn)) <= 1
    assert sample(NAMES, 100, seed=1) != drawn
    assert sample(NAMES[:3], 100) == NAMES[:3]
