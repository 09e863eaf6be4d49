"""The stems, the networks against their twins in training, the kernels, and precision on real recordings."""

import csv
import dataclasses
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save

import mwes
from mwes.encoding.track import UNIT, offsets_of
from mwes.text import asking
from mwes.text.model import DIMENSIONS, Model, shipped, steps_of
from mwes.text.stems import stems_in, words_in
from tests.samples import action, turned


@pytest.mark.parametrize(
    "texts",
    [
        ("wave", "Waves", "waving", "someone WAVED"),
        ("run", "running", "ran"),
        ("left kick 02", "LeftKick_02", "left-kicks/02"),
        ("carry box", "carries the boxes"),
        ("jete", "jeté"),
    ],
)
def test_forms_of_a_word_share_a_stem(texts):
    assert len({tuple(stems_in(text)) for text in texts}) == 1 and stems_in(texts[0])


def test_one_hand_is_not_both():
    assert stems_in("raise hand") != stems_in("raise hands")


@given(st.text(max_size=40))
def test_any_text_has_a_unit_vector_or_none(text):
    assert round(float(np.linalg.norm(shipped().embed_words(words_in(text)))), 3) in (0, 1)


def test_a_motion_is_embedded_alike_in_any_company_and_direction():
    alone = shipped().embed_motions([action("kick")])[0]
    among = shipped().embed_motions([action("run"), turned(action("kick"), 2.0), action("bow")])[1]
    assert abs(alone.astype(int) - among).max() <= 1


def test_the_networks_agree_with_those_that_are_trained():
    torch = pytest.importorskip("torch")
    from training.distilling import NUMBERS
    from training.text import Networks

    torch.manual_seed(0)
    steps, words = steps_of(action("throw"))[0], np.eye(3, NUMBERS, dtype=np.float32)
    networks = Networks(words, steps)
    stems = np.frombuffer(b"left kick high", np.uint8)
    model = Model(save({**networks.arrays(), "stems": stems, "word_vectors": words.astype(np.int8)}))
    with torch.no_grad():
        motion = networks.motions(torch.from_numpy(steps), offsets_of([len(steps)])).numpy()
        text = networks.eval().texts([[0], [2, 0, 1]]).numpy()[1]
    assert model.embed_motions([action("throw")])[0] / UNIT == pytest.approx(motion, abs=0.02)
    assert model.embed_words(["high", "left", "kick"]) == pytest.approx(text, abs=0.005)


def test_cosines_are_products():
    random = np.random.default_rng(0)
    vectors, text = (
        random.integers(-127, 128, (9, DIMENSIONS), np.int8),
        random.random(DIMENSIONS, np.float32),
    )
    assert asking.Embedded.of(["a"], [vectors]).cosines(text) == pytest.approx(
        vectors @ text / UNIT, abs=1e-4
    )


@given(st.lists(st.lists(st.integers(0, 6), min_size=1, max_size=12), min_size=1, max_size=3))
def test_peaks_agree_with_a_slow_twin(recordings):
    offsets, expected = offsets_of(list(map(len, recordings))), []
    for number, values in enumerate(recordings):
        for peak, top in enumerate(values):
            low = [at for at, value in enumerate(values) if value <= top - 2.5]
            first = max([at + 1 for at in low if at < peak], default=0)
            stop = min([at for at in low if at > peak], default=len(values))
            if first + np.argmax(values[first:stop]) == peak:
                expected.append([number, offsets[number] + first, offsets[number] + stop])
    found = np.empty((offsets[-1], 3), np.int64)
    joined = np.concatenate(recordings).astype(np.float32)
    count = asking._peaks(joined, joined - 2.5, offsets, found)
    assert found[:count].tolist() == expected


def test_the_weights_are_small():
    assert (Path(mwes.__file__).parent / "weights" / "text.safetensors").stat().st_size < 5.5e6


def test_labels_as_texts_find_real_recordings(data, empty):
    with (data / "across.csv").open() as file:
        rows = list(csv.DictReader(file))
    motions = [
        dataclasses.replace(mwes.read(data / row["file"]), name=f"{at:04}") for at, row in enumerate(rows)
    ]
    empty.add([motion for motion in motions if motion.positions.shape[2] == 3])
    labels = {row["label"] for row in rows}
    right = [
        rows[int(hit.name)]["label"] == label for label in labels for hit in empty.search(mwes.Text(label))
    ]
    assert np.mean(right) >= 0.62
