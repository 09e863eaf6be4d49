import numpy as np
import pytest

from mwes import Error
from mwes.body.reading import read, read_all
from mwes.errors import NotFoundError
from mwes.formats.sources import find_sources
from tests.formats.files import bvh, saved, walk, wide_table


def test_a_folder_yields_its_motion_and_passes_over_the_rest(tmp_path):
    for name in ("b.bvh", "day 1/a.v2.BVH", ".hidden/c.bvh", "._b.bvh", "__MACOSX/d.bvh"):
        saved(tmp_path / name, bvh())
    saved(tmp_path / "c.txt", wide_table(walk()))
    others = {
        "README.txt": "Hello, x, y",
        "labels.csv": "name,label,start,end\nb,walk,1,2",
        "b.mp4": b"\0\1",
        "empty.csv": "",
    }
    others |= {"motions.mwes": "SQLite", "1.json": '{"fps": 30}', "a.asf": "", "raw.dat": bytes(range(256))}
    others["emg.csv"] = "\n".join(
        ",".join(map(str, row)) for row in np.random.default_rng(0).normal(size=(40, 51))
    )
    for name, content in others.items():
        saved(tmp_path / name, content)
    np.save(tmp_path / "mean.npy", np.zeros(263))
    np.savez(tmp_path / "camera.npz", matrix=np.eye(3), distortion=np.zeros(5))
    (tmp_path / "day 1" / "loop").symlink_to(tmp_path)
    assert [motion.name for motion in read_all(tmp_path)] == ["b", "c", "day 1/a.v2"]


@pytest.mark.parametrize("name", ["a.bvh", "a.npz", "a.npy", "a.c3d", "a.trc", "a.glb", "a.skeleton"])
def test_a_broken_motion_file_in_a_folder_is_reported(tmp_path, name):
    saved(tmp_path / name, "Just some words.")
    with pytest.raises(Error, match=name):
        read_all(tmp_path)


def test_a_pointer_to_a_large_file_is_recognised(tmp_path):
    with pytest.raises(Error, match="git lfs pull"):
        read(saved(tmp_path / "a.c3d", "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"))


def test_what_cannot_be_read_says_why(tmp_path):
    with pytest.raises(NotFoundError):
        find_sources(tmp_path / "absent.bvh")
    with pytest.raises(Error, match="no motion file"):
        read(tmp_path)
    with pytest.raises(Error, match=r"not a kind of motion file.*\.bvh"):
        read(saved(tmp_path / "film.mp4", b"\0"))
