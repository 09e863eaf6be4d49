"""Frames that arrive one by one, as the steps that a watcher takes."""

import logging
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from mwes.body.axes import TO_Y_UP, find_up
from mwes.body.fitting import ReadOptions
from mwes.body.gaps import LONGEST_BRIDGE, blank_zeros, fill_body
from mwes.body.geometry import Shape
from mwes.body.names import by_names, count_limbs
from mwes.encoding.vocabulary import Vocabulary
from mwes.errors import Error, ReadError, UsageError
from mwes.formats.capture import MOST_FPS
from mwes.motion import JOINTS, SEGMENT_LENGTH, Floats, WordDocument
from mwes.recognition.series import (
    FPS,
    FRAMES_A_STEP,
    STEP,
    Series,
    WordVectors,
    interpolate,
    is_tracked,
    series_of,
)

Frame = TypeVar("Frame")
Stream = Iterator[tuple[Series, float]]  # some whole steps, and the stream's time when the first was complete

_LARGEST = 1e9  # Some trackers write a missing coordinate as a huge number.
_MOST_REPORTS = 10  # of bad frames in a row
_FRAMES_AT_ONCE = 256
_log = logging.getLogger("mwes")


def stream_of(
    vocabulary: Vocabulary,
    word_vectors: WordVectors | None,
    flat: bool,
    frames: Iterable[Any],
    fps: float,
    joints: Sequence[str],
    up: str | None,
) -> Stream:
    """A frame is (joints, 3 or 2), or None where nobody was tracked; among words alone, one segment's words.

    One that cannot be used is reported, and counts as untracked.
    """
    if not 1 <= fps <= MOST_FPS:
        raise UsageError(f"fps must lie between 1 and {MOST_FPS}, not {fps}")
    axis = ReadOptions(up=up).up
    if vocabulary.coordinates:
        return pose_steps(frames, FrameConverter(joints, 2 if flat else 3, fps, axis))
    return word_steps(frames, vocabulary, word_vectors)


class FrameConverter:
    """Puts a stream's frames on the common body, with Y up. Without `up`, the first sighting tells it."""

    def __init__(self, joints: Sequence[str], coordinates: int, fps: float, up: str | None) -> None:
        self.shape, self.fps = (len(joints), coordinates), fps
        self._unseen = math.inf  # frames since the last sighting
        self._mapping = by_names(tuple(map(str, joints)))
        if count_limbs(self._mapping.points) < 2:
            raise ReadError(f"these joint names do not make a body: {', '.join(map(str, joints))}")
        self._turn = None if up is None else self._turn_for(up)
        self._last = np.zeros((len(JOINTS), coordinates), np.float32)
        # Where no point is missing, the mapping is a product with this.
        self._shares = self._mapping.apply(np.eye(len(joints), dtype=np.float32)[None])[0]

    def convert(self, points: Floats) -> tuple[Floats, NDArray[np.bool_]]:
        """The poses, without NaN, and for each whether the person was seen in it or just before."""
        with np.errstate(all="ignore"):
            poses = self._shares @ points
        if self._turn is not None and points.all() and np.abs(poses).max() < _LARGEST:
            tracked, self._unseen = np.ones(len(poses), bool), 0
        else:
            poses, tracked = self._convert_with_gaps(points)
        self._last = poses[-1]
        return poses if self._turn is None else poses @ self._turn, tracked

    def _convert_with_gaps(self, points: Floats) -> tuple[Floats, NDArray[np.bool_]]:
        with np.errstate(all="ignore"):
            poses = self._mapping.apply(blank_zeros(points, self._mapping.points.get("pelvis", ())))
            present = np.asarray((np.abs(poses) < _LARGEST).all(axis=2))
            poses[~present], seen = np.nan, is_tracked(present)
            if self._turn is None and seen.any():
                self._turn = self._turn_for(find_up(Shape(poses[seen][:1]), "+Y")[0])
        # A person who is missing stands still.
        poses = np.concatenate([self._last[None], poses])
        fill_body(poses, np.vstack([np.ones(len(JOINTS), bool), present & seen[:, None]]), live=True)
        poses = poses[1:]
        frames = np.arange(len(poses))
        unseen = frames - np.maximum.accumulate(np.where(seen, frames, -1 - self._unseen))
        self._unseen = unseen[-1]
        return poses, unseen <= LONGEST_BRIDGE * self.fps

    def _turn_for(self, up: str) -> Floats:
        coordinates = self.shape[1]
        if coordinates == 2 and "Y" not in up:
            raise UsageError(f"in image poses, up is Y or -Y, not {up}")
        return np.array(TO_Y_UP[up], np.float32)[:coordinates, :coordinates].T.copy()


def pose_steps(frames: Iterable[Any], converter: FrameConverter) -> Stream:
    """It never waits for a frame while a step is due. Frames that the iterator's length hint says
    are at hand, as a list's are, are taken many at a time.
    """
    source, pace = iter(frames), converter.fps / FPS
    nobody = np.full(converter.shape, np.nan, np.float32)
    arrived: list[Floats] = []
    poses, tracked = np.zeros((0, len(JOINTS), converter.shape[1]), np.float32), np.zeros(0, bool)
    done = 0  # frames at FPS
    for number, points in enumerate(_checked(source, lambda frame: _points(frame, converter.shape))):
        arrived.append(nobody if points is None else points)
        due = int(number / pace + 1 + 1e-6) // FRAMES_A_STEP * FRAMES_A_STEP
        if due == done or (len(arrived) < _FRAMES_AT_ONCE and operator.length_hint(source)):
            continue
        new_poses, new_tracked = converter.convert(np.array(arrived))
        poses, tracked = np.concatenate([poses, new_poses]), np.concatenate([tracked, new_tracked])
        first = number + 1 - len(poses)
        rows = np.arange(done, due) * pace - first
        whole = rows.astype(np.intp)
        values = poses[whole] if pace == 1 else interpolate(poses, rows)
        yield Series(values, None, tracked[whole], (due - done) / FPS), done / FPS + STEP
        poses, tracked, done = poses[whole[-1] :], tracked[whole[-1] :], due
        arrived.clear()


def _checked(frames: Iterable[Any], convert: Callable[[Any], Frame | None]) -> Iterator[Frame | None]:
    """None for a frame that shows nobody or cannot be used. A reader may hand over its error as a frame."""
    fault: Error | None = None
    in_a_row, usable = 0, False
    for number, frame in enumerate(frames, 1):
        try:
            if isinstance(frame, Error):
                raise frame
            converted = None if frame is None else convert(frame)
        except Error as error:
            converted, fault, in_a_row = None, fault or error, in_a_row + 1
            if in_a_row <= _MOST_REPORTS:
                more = "; bad frames that follow it are not reported" * (in_a_row == _MOST_REPORTS)
                _log.warning("frame %d is left out: %s%s", number, error, more)
        if converted is not None:
            in_a_row, usable = 0, True
        yield converted
    if fault and not usable:
        raise ReadError(f"no frame could be used: {fault}")


def _points(frame: Any, shape: tuple[int, int]) -> Floats | None:
    try:
        points = np.array(frame, np.float32)
    except (TypeError, ValueError, OverflowError):
        if isinstance(frame, list | tuple) and any(joint is None for joint in frame):
            return _points([[None] * shape[1] if joint is None else joint for joint in frame], shape)
        raise ReadError(f"a frame must be {shape[0]} joints of {shape[1]} numbers") from None
    if points.shape == shape or points.shape == (shape[0] * shape[1],):
        return points.reshape(shape)
    if points.shape == (shape[0], 2):  # Lifting would have to wait a second for what follows.
        raise ReadError("live image poses need a model that learnt from image poses alone")
    if points.size:
        wanted = f"{shape[0]} joints of {shape[1]} numbers"
        raise ReadError(f"a frame must be {wanted}, not {points.shape}, unless other joints are named")
    return None


def word_steps(frames: Iterable[Any], vocabulary: Vocabulary, word_vectors: WordVectors | None) -> Stream:
    """Each frame is one segment's words."""
    from mwes.index.validation import admit

    def segment(frame: Any) -> Series:
        try:
            words = np.array([frame])
        except ValueError:
            raise ReadError("a frame must be one segment's words") from None
        vocabulary.require(document := admit(WordDocument(words)))
        return series_of(document, word_vectors, False)

    for number, step in enumerate(_checked(frames, segment)):
        if step is not None:
            yield step, number * STEP + SEGMENT_LENGTH
