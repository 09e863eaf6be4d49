import io
import tracemalloc

import numpy as np
import pytest

from mwes import Error
from mwes.body.reading import read, read_all
from mwes.formats.layouts import layouts
from mwes.motion import JOINTS
from tests.formats.files import close, in_layout, pixels, same_image, saved, walk


def npy(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    return tmp_path / "a.npy"


@pytest.mark.parametrize("layout", layouts())
def test_each_layout_is_told_by_its_bones(tmp_path, layout):
    close(read(npy(tmp_path, in_layout(walk(), layout))).positions[:, 3:], walk()[:, 3:])


@pytest.mark.parametrize("layout", ["coco", "h36m", "body25", "body25b"])
def test_pixels_with_confidence_are_image_poses(tmp_path, layout):
    poses = in_layout(pixels(walk()), layout)
    same_image(read(npy(tmp_path, np.dstack([poses, np.full(poses.shape[:2], 0.8)]))), pixels(walk()))


@pytest.mark.parametrize(
    "arrange",
    [
        lambda a: a.reshape(30, -1),
        lambda a: a[None],
        lambda a: a.transpose(1, 2, 0),
        lambda a: np.asfortranarray(a.astype(">f8")),
        lambda a: np.stack([a, 0 * a]).transpose(3, 1, 2, 0),
    ],
)
def test_the_axes_may_come_in_another_order(tmp_path, arrange):
    (motion,) = read_all(npy(tmp_path, arrange(in_layout(walk(), "kinect25"))))
    close(motion.positions, walk())


def test_layouts_that_fit_alike_ask_for_the_option(tmp_path):
    path = npy(tmp_path, np.random.default_rng(0).uniform(100, 500, (200, 17, 2)))
    with pytest.raises(Error, match=r"(coco and h36m|h36m and coco).*--layout"):
        read(path)
    assert read(path, layout="Human3.6M").positions.shape == (200, 15, 2)
    with pytest.raises(Error, match="no layout is called"):
        read(path, layout="octopus")


def test_an_unknown_order_needs_a_table_of_joints(tmp_path):
    path = npy(tmp_path, np.concatenate([np.ones((30, 4, 3)), walk()], axis=1))
    with pytest.raises(Error, match="19 unnamed joints"):
        read(path)
    close(read(path, joints={joint: 4 + place for place, joint in enumerate(JOINTS)}).positions, walk())


@pytest.mark.parametrize("rate", ["mocap_framerate", "mocap_frame_rate"])
def test_amass_rotations_pose_a_standard_body(tmp_path, rate):
    poses = np.zeros((4, 156))
    poses[:, 0] = np.pi / 2  # AMASS has Z up.
    poses[2:, 3 * 4] = np.pi / 2  # the left knee
    travel = np.outer(np.arange(4), [0.1, 0, 0]) + np.array([0, 0, 0.95])
    np.savez(
        tmp_path / "a.npz", poses=poses, trans=travel, gender="male", betas=np.zeros(16), **{rate: 120.0}
    )
    motion = read(tmp_path / "a.npz")
    pelvis, head, knee, ankle = (
        motion.positions[:, JOINTS.index(j)] for j in ("pelvis", "head", "left_knee", "left_ankle")
    )
    assert motion.fps == 120
    close(np.diff(pelvis[:, 0]), 0.1)
    assert 1.35 < head[0, 1] - ankle[0, 1] < 1.65
    close((ankle - knee)[[0, 3]], [[0, -0.42, 0], [0, 0, -0.42]], 0.05)


def test_humanml3d_features_give_the_joints_beside_them(data):
    joints, features = (
        read(data / f"formats/numpy/humanml3d_new_{kind}_012314.npy") for kind in ("joints", "joint_vecs")
    )
    close(features.positions, joints.positions)


def test_nothing_is_unpickled(tmp_path):
    with pytest.raises(Error, match="pickled"):
        read(npy(tmp_path, np.array([{"positions": walk()}])))


def test_a_header_that_promises_a_billion_frames_is_refused(tmp_path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f4", "fortran_order": False, "shape": (10**9, 17, 3)}
    )
    with pytest.raises(Error, match="limit"):
        read(saved(tmp_path / "a.npy", header.getvalue()))


def test_an_archive_whose_names_and_positions_disagree_is_refused(tmp_path):
    np.savez(tmp_path / "a.npz", positions=walk(), joints=JOINTS[:14], fps=30)
    with pytest.raises(Error, match="names 14 joints"):
        read(tmp_path / "a.npz")


def test_too_many_frames_are_refused_before_any_is_read(tmp_path):
    with (tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f2", "fortran_order": False, "shape": (5_000_001, 13, 2)}
        )
        file.truncate(file.tell() + 5_000_001 * 13 * 2 * 2)
    tracemalloc.start()
    with pytest.raises(Error, match="5,000,001 frames"):
        read(tmp_path / "a.npy")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**24
