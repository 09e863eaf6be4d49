import numpy as np
import pytest

from mwes import Error
from mwes.body.reading import read, read_all
from mwes.formats.sources import captures
from mwes.motion import JOINTS
from tests.formats.files import c3d, close, saved, trc, walk, z_up_millimetres


@pytest.mark.parametrize("processor", ["intel", "dec", "mips"])
@pytest.mark.parametrize("integers", [False, True])
def test_c3d_numbers_of_every_kind(tmp_path, processor, integers):
    body = walk()
    body[:12, 5] = np.nan
    motion = read(
        saved(tmp_path / "a.c3d", c3d(z_up_millimetres(body), JOINTS, processor, integers, analog=3))
    )
    close(motion.positions, body)
    assert motion.fps == 50


def test_c3d_labels_go_on_past_255(tmp_path):
    points = np.concatenate([np.ones((30, 250, 3)), z_up_millimetres(walk())], axis=1)
    close(
        read(saved(tmp_path / "a.c3d", c3d(points, [f"*{i}" for i in range(250)] + list(JOINTS)))).positions,
        walk(),
    )


@pytest.mark.parametrize(
    "parameters",
    [{}, {"POINT:FRAMES": 66000.0}, {"TRIAL:ACTUAL_START_FIELD": (1, 0), "TRIAL:ACTUAL_END_FIELD": (464, 1)}],
)
def test_c3d_frames_go_on_past_65535(tmp_path, parameters):
    path = saved(tmp_path / "a.c3d", c3d(np.ones((66000, 1, 3)), ["C7"], parameters=parameters))
    assert len(next(captures(path, "c3d")).points) == 66000


def test_c3d_model_outputs_are_not_markers(tmp_path):
    points = np.concatenate([np.ones((30, 2, 3)), z_up_millimetres(walk())], axis=1)
    content = c3d(points, ["LHipAngles", "LeftKnee", *JOINTS], parameters={"POINT:ANGLES": ["LeftKnee"]})
    close(read(saved(tmp_path / "a.c3d", content)).positions, walk())


def test_c3d_without_a_rate_and_with_a_wrong_axis(tmp_path):
    motion = read(
        saved(
            tmp_path / "a.c3d",
            c3d(1000 * walk(), JOINTS, parameters={"POINT:RATE": None, "POINT:Y_SCREEN": "-Z"}),
        )
    )
    close(motion.positions, walk())
    assert motion.fps == 60


def test_c3d_cut_short_says_so(tmp_path, caplog):
    close(
        read(saved(tmp_path / "a.c3d", c3d(z_up_millimetres(walk()), JOINTS)[:-300])).positions, walk()[:28]
    )
    assert "28 of 30 frames" in caplog.text


def test_c3d_with_two_subjects(tmp_path):
    points = z_up_millimetres(np.concatenate([walk(), walk() + np.float32([2, 0, 0])], axis=1))
    names = [f"{subject}:{joint}" for subject in ("Anna", "Ben") for joint in JOINTS]
    anna, ben = read_all(saved(tmp_path / "duet.c3d", c3d(points, names)))
    assert (anna.name, ben.name) == ("duet#Anna", "duet#Ben")
    close(ben.positions - [2, 0, 0], walk())


def test_c3d_of_segment_transforms(tmp_path):
    segments = ["pelvis", "torso", "head"] + [
        f"{s}_{b}" for limb in ("uarm larm hand", "thigh shank foot") for s in "lr" for b in limb.split()
    ]
    parameters = {"ROTATION:USED": 15, "ROTATION:RATIO": 1, "ROTATION:DATA_START": 5, "POINT:LABELS": None}
    parameters["ROTATION:LABELS"] = [f"{segment}_4X4" for segment in segments]
    transforms = np.zeros((30, 15, 17), "<f4")
    transforms[:, :, 12:15] = z_up_millimetres(walk())
    content = (
        c3d(np.empty((30, 0, 3)), [], parameters=parameters).ljust(4 * 512, b"\0") + transforms.tobytes()
    )
    close(read(saved(tmp_path / "a.c3d", content)).positions[:, 2:], walk()[:, 2:])


@pytest.mark.parametrize(
    "change",
    [
        str,
        lambda text: text.replace("\t30\t15\t", "\t999\t66\t"),
        lambda text: text.replace("\tOrigNumFrames", "").replace("\t1\t30\n", "\t1\n"),
        lambda text: text.replace("\t", "\t\t"),
        lambda text: text.replace("\n\n", "\n").replace("\n", "\t\r\n"),
        lambda text: text.replace("\t", "  "),
        lambda text: text.replace("\t", ","),
        lambda text: text.replace(".", ","),
    ],
)
def test_trc_counts_names_and_rows(tmp_path, change):
    motion = read(saved(tmp_path / "a.trc", change(trc(walk()))))
    close(motion.positions, walk())
    assert motion.fps == 30


def test_trc_empty_cells_are_missing(tmp_path):
    body = walk()
    body[5:20, 5] = body[:2] = np.nan
    close(read(saved(tmp_path / "a.trc", trc(body))).positions, body)


def test_trc_unnamed_markers_after_the_named_do_not_fill_a_gap(tmp_path):
    body = walk()
    body[:20, 5] = np.nan
    with_strays = np.concatenate([body, np.ones((30, 1, 3))], axis=1)
    close(read(saved(tmp_path / "a.trc", trc(with_strays))).positions, body)


def test_a_file_with_no_tracked_frame_is_refused(tmp_path):
    for blank in (np.nan, 0):
        with pytest.raises(Error, match="tracked"):
            read(saved(tmp_path / "a.trc", trc(np.full((5, 15, 3), blank))))
