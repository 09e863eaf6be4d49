"""Labels follow their motion through edits, and land on no other."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

import mwes
from mwes.encoding import packing
from mwes.index.following import overlap_between
from mwes.index.validation import slowed
from mwes.stores.protocol import Entry, Label
from tests.samples import action, document, flat, moved, routine, turned

TAKE = routine("boxing", 0)
FRAMES, FPS = TAKE.positions, int(TAKE.fps)


def placed(label, new, old=TAKE):
    entries = [Entry("", "", each.duration, 0, "", fps=getattr(each, "fps", 0)) for each in (old, new)]
    stored = packing.unpack(packing.pack(slowed(old)), "") if isinstance(old, mwes.Motion) else old
    found = overlap_between(entries[0], stored, entries[1], slowed(new)).place(
        Label("x", *label), new.duration
    )
    return found and found[1:]


def at_120_fps(frames):
    places = np.arange(4 * len(frames) - 3) / 4
    return np.apply_along_axis(lambda path: np.interp(places, np.arange(len(path)), path), 0, frames)


def without_arms(frames):
    return np.where(np.isin(np.arange(15), range(3, 9))[:, None], np.nan, frames)


NOISE = np.random.default_rng(0).normal(0, 0.002, FRAMES.shape)
EDITS = {
    "trimmed": (moved(TAKE, FRAMES[2 * FPS : 10 * FPS]), (4, 6)),
    "trimmed into it": (moved(TAKE, FRAMES[: 7 * FPS + FPS // 2]), (6, 7.5)),
    "cut in the middle": (moved(TAKE, np.delete(FRAMES, slice(2 * FPS, 5 * FPS), 0)), (3, 5)),
    "extended": (moved(TAKE, np.concatenate([action("bow").positions[: 2 * FPS], FRAMES])), (8, 10)),
    "turned and sized": (turned(moved(TAKE, 1.3 * FRAMES + 2), 1.0), (6, 8)),
    "noisy": (moved(TAKE, (FRAMES + NOISE)[FPS:]), (5, 7)),
    "filtered": (moved(TAKE, gaussian_filter1d(FRAMES, 0.7, axis=0)[FPS:]), (5, 7)),
    "retimed": (moved(TAKE, FRAMES[2 * FPS :], fps=2 * FPS), (2, 3)),
    "resampled and cut between frames": (
        moved(TAKE, at_120_fps(FRAMES)[122:], fps=120),
        (6 - 122 / 120, 8 - 122 / 120),
    ),
    "legs only": (moved(TAKE, without_arms(FRAMES)[FPS:]), (5, 7)),
    "trimmed away": (moved(TAKE, FRAMES[: 6 * FPS]), None),
    "cut out": (moved(TAKE, np.delete(FRAMES, slice(5 * FPS, 9 * FPS), 0)), None),
    "performed again": (routine("boxing", 1), None),
    "one frame": (moved(TAKE, FRAMES[:1]), None),
}


@pytest.mark.parametrize("edit", EDITS)
def test_a_stretch_follows(edit):
    new, expected = EDITS[edit]
    assert placed((6, 8), new) == (expected and pytest.approx(expected, abs=0.02))


def test_a_label_of_the_whole_stays_with_its_motion():
    whole, kick = (None, None), action("kick")
    assert placed(whole, EDITS["trimmed"][0]) == whole
    assert placed(whole, action("kick", 1), kick) is None
    longer = moved(TAKE, np.concatenate([FRAMES, kick.positions]))
    assert placed(whole, longer, kick) == pytest.approx((TAKE.duration, longer.duration), abs=0.02)


def test_image_poses_and_words_are_followed_too():
    assert placed((6, 8), flat(EDITS["trimmed"][0]), flat(TAKE)) == pytest.approx((4, 6), abs=0.02)
    old = document("a", 0, segments=90)
    assert placed((6, 8), mwes.WordDocument(old.words[15:]), old) == pytest.approx((4, 6), abs=0.02)
    assert placed((6, 8), document("a", 1, segments=90), old) is None


def test_a_repetition_that_is_cut_out_does_not_pass_its_label_to_the_next(data):
    for path in sorted((data / "ui-prmd/recordings").rglob("*.*"))[::15]:
        old = mwes.read(path)
        frames, label = len(old.positions), (0.55 * old.duration, 0.75 * old.duration)
        assert (
            placed(label, moved(old, np.delete(old.positions, slice(frames // 2, frames * 4 // 5), 0)), old)
            is None
        )
        shifted = np.subtract(label, frames // 4 / old.fps)
        assert placed(label, moved(old, old.positions[frames // 4 :]), old) == pytest.approx(
            shifted, abs=0.02
        )
