"""Whatever is done to a valid file, reading gives a result or an mwes.Error."""

import io
import json
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mwes import Error, Motion
from mwes.body.reading import read_all
from mwes.formats.labels import read_labels
from mwes.motion import JOINTS
from tests.formats import files


@cache
def valid():
    body, archive, array = files.walk()[:4], io.BytesIO(), io.BytesIO()
    np.savez(archive, positions=body, joints=JOINTS, fps=30)
    np.save(array, files.in_layout(body, "h36m"))
    contents = {
        "a.bvh": files.bvh()[:5000],
        "a.amc": files.amc(),
        "a.asf": files.asf(),
        "a.c3d": files.c3d(files.z_up_millimetres(body), JOINTS),
        "a.trc": files.trc(body),
        "a.glb": files.glb(*files.gltf()),
        "a.skeleton": files.ntu([{1: pose, 2: pose + 1} for pose in body[:2]]),
        "a.json": files.alphapose(body),
        "0_keypoints.json": json.dumps(
            {"people": [{"pose_keypoints_2d": files.flat(files.pixels(body)[0])}]}
        ),
        "wide.csv": files.wide_table(body),
        "long.csv": files.long_table(body),
        "a.data": files.messif({"a": [[1, 2], [3, 4]], "b": [[5, 6]]}),
        "a.npz": archive.getvalue(),
        "a.npy": array.getvalue(),
        "labels.csv": 'name,label,start,end\na,"walk",1.5,0:02\nb,run,,\n',
    }
    return {name: text if isinstance(text, bytes) else text.encode() for name, text in contents.items()}


edits = st.lists(
    st.tuples(
        st.floats(0, 1),
        st.sampled_from([0, 1, 1, 2, 9, 200, 10**6]),
        st.one_of(
            st.binary(max_size=2),
            st.sampled_from([b"", b"9", b"0", b"-", b"\n", b"}", b"nan", b"1e99", b"999999999"]),
        ),
    ),
    min_size=1,
    max_size=3,
)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", valid())
@settings(max_examples=60)
@given(edits=edits)
def test_a_damaged_file_gives_a_result_or_an_error(tmp_path_factory, name, edits):
    content = valid()[name]
    for place, removed, added in edits:
        at = int(place * len(content))
        content = content[:at] + added + content[at + removed :]
    folder = tmp_path_factory.getbasetemp() / "damaged" / name
    if name in ("a.amc", "a.asf"):
        for own in ("a.amc", "a.asf"):
            files.saved(folder / own, valid()[own])
    path = files.saved(folder / name, content)
    try:
        results = (
            read_labels(path)
            if name == "labels.csv"
            else read_all(folder if name[0] == "0" or name == "a.asf" else path)
        )
    except Error as error:
        assert str(folder) in str(error)
        return
    for motion in (result for result in results if isinstance(result, Motion)):
        assert motion.positions.dtype == np.float32
        assert np.isfinite(motion.positions).any()
        assert not np.isinf(motion.positions).any()
        assert 0 < motion.fps < np.inf
