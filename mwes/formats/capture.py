"""What every reader returns: one person's points as the file has them, within the limits on their size.

A tracker gives detections, frame by frame; `people` links them into one capture a person.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mwes.errors import ReadError
from mwes.motion import Floats

MAX_BYTES = 4 * 2**30  # of a file, or of what it unpacks to; word documents are streamed and have no limit
MAX_FRAMES = 5_000_000
MAX_POINTS = 4096
MAX_SAMPLES = 200_000_000  # frames times points
MAX_DEPTH = 256  # of a joint tree
MAX_PEOPLE = 100  # in one frame
LEAST_FPS, MOST_FPS = 0.1, 10_000
USUAL_FPS = 30.0

METRES_IN = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}
_SAMPLED_FRAMES = 32
LEAST_CONFIDENCE = 0.05  # A tracker's point below this is missing.


class NoMotionError(ReadError):
    """The file is sound, but holds something else. A folder's scan passes over it."""


@dataclass(frozen=True, eq=False)
class Capture:
    """Points in the file's own axes and units: float32 (frames, points, 3 or 2), NaN where missing."""

    points: Floats
    names: tuple[str, ...] | None = None  # None where the order of the points is all there is
    parents: tuple[int, ...] | None = None  # a rig's tree: parents come first, and a root has -1
    fps: float | None = None
    fps_origin: str = "the file"
    fps_is_usual: bool = False  # The file does not state it.
    stamps: NDArray[np.float64] | None = None  # (frames,) in any unit of time; they overrule `fps`
    numbers: NDArray[np.float64] | None = None  # (frames,) frame numbers, which may skip
    up: str | None = None  # what the file or its format says, such as "+Z"
    unit: float | None = None  # metres in one unit, if the file or its format says
    # A camera's or an image's `up` is not in doubt, and a scene's hardly.
    space: Literal["world", "scene", "camera", "image"] = "world"
    layout: str | None = None  # the joint order, if the format fixes it
    alternatives: tuple["Capture", ...] = ()  # other ways to read the same unnamed numbers; the body decides
    doubtful: bool = False  # nothing but the count of its columns suggests that this is motion
    may_be_yx: bool = False  # Nothing says which of an image's two axes comes first.
    slots: int = 1  # The points are those of this many people, one after the other.
    part: str = ""  # tells the recordings of one file apart
    take: int = 0  # which of a scene's animations it comes from
    notes: tuple[str, ...] = ()  # for `mwes inspect`
    warnings: tuple[str, ...] = ()  # what was left out

    def changed(self, change: Callable[["Capture"], dict[str, Any]]) -> "Capture":
        """This and each alternative, with the fields that `change` gives for it."""
        others = tuple(replace(own, **change(own)) for own in self.alternatives)
        return replace(self, alternatives=others, **change(self))


def check_size(frames: float, points: float) -> None:
    """Refuse a size past the limits, before anything of that size is allocated."""
    if frames > MAX_FRAMES:
        raise ReadError(f"it has {frames:,.0f} frames; the limit is {MAX_FRAMES:,}")
    if points > MAX_POINTS:
        raise ReadError(f"it has {points:,.0f} joints or markers; the limit is {MAX_POINTS:,}")
    if frames * points > MAX_SAMPLES:
        raise ReadError(f"it has {frames * points:,.0f} positions; the limit is {MAX_SAMPLES:,}")


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise ReadError(f"it holds {size / 2**30:.1f} GiB; the limit is {MAX_BYTES // 2**30} GiB")


def confident(points: NDArray[np.floating], confidence: NDArray[np.floating]) -> Floats:
    """Points (..., axes) with NaN where `confidence` (...) is low, unless it was left 0 throughout."""
    doubted = (confidence < LEAST_CONFIDENCE) & confidence.any()
    return np.where(doubted[..., None], np.nan, points).astype(np.float32)


def sample(points: Floats) -> Floats:
    return points[sample_frames(points)]


def sample_frames(points: Floats) -> slice | NDArray[np.intp]:
    """A few frames from all over a recording, chosen among those with most of their points."""
    spread = slice(None, None, max(len(points) // _SAMPLED_FRAMES, 1))
    if not np.isnan(points[spread]).any():
        return spread
    present = (points[:, :, 0] == points[:, :, 0]).sum(axis=1)
    frames = np.flatnonzero(present >= 0.7 * present.max())
    return frames[:: max(len(frames) // _SAMPLED_FRAMES, 1)]


def median(values: NDArray[np.floating]) -> NDArray[np.floating]:
    """The median down the first axis, past NaN. Many times as fast as `nanmedian` on small arrays."""
    ordered = np.sort(values, axis=0)
    if not np.isnan(ordered[-1]).any():
        return ordered[len(ordered) // 2]
    return np.take_along_axis(ordered, (ordered == ordered).sum(axis=0, keepdims=True) // 2, axis=0)[0]


def extent(poses: NDArray[np.floating]) -> NDArray[np.floating]:
    """The longest side of the box around each of (poses, points, axes)."""
    return (np.fmax.reduce(poses, axis=1) - np.fmin.reduce(poses, axis=1)).max(axis=1)


@dataclass(frozen=True)
class Linking:
    """How detections in successive frames are taken for one person. Distances are in body sizes."""

    memory: int = 90  # frames that a person may go unseen
    reach: float = 0.35  # how far a person may move from one frame to the next
    least_share: float = 0.25  # of the most seen person's points; with fewer, a track is a phantom
    surely_a_person: int = 90  # frames, whatever the share
    frozen: float = 0.01  # Whatever moves less, beside someone who moves, is furniture or a picture.
    still: float = 0.04  # Whoever moves less comes after those who move.


_LINKING = Linking()


class _Detection(NamedTuple):
    frame: int
    row: int
    pose: Floats  # (points, axes), NaN where missing
    identity: Hashable  # the tracker's own, or None


def people(
    detections: Capture,
    frames: Sequence[int],
    identities: Sequence[Hashable] | None,
    timeline: Iterable[int],
) -> Iterator[Capture]:
    """Each person on the whole `timeline`, the most seen first. Phantoms are dropped.

    Each row of `detections` is one person in the frame that `frames` gives.
    """
    points, warnings = detections.points, detections.warnings
    present = np.count_nonzero(points[:, :, 0] == points[:, :, 0], axis=1)
    rows = sorted(np.flatnonzero(present).tolist(), key=frames.__getitem__)
    if not rows:
        raise ReadError("no person is tracked in any frame")
    linked = _link(
        [_Detection(frames[row], row, points[row], identities and identities[row]) for row in rows]
    )
    tracks = [np.array([one.row for one in track]) for track in linked]
    seen = np.array([present[track].sum() for track in tracks])
    enough = min(_LINKING.least_share * seen.max(), _LINKING.surely_a_person * points.shape[1] / 2)
    kept = [tracks[index] for index in np.argsort(-seen, kind="stable") if seen[index] >= enough]
    if len(kept) < len(tracks):
        warnings += (f"{len(tracks) - len(kept)} brief or partial detections of other people were dropped",)
    moved = np.array([_movement(points[track]) for track in kept] if len(kept) > 1 else [0])
    if moved.max() > 2 * _LINKING.still:
        order = np.argsort(moved < _LINKING.still, kind="stable")
        kept = [kept[index] for index in order if not moved[index] < _LINKING.frozen]
        warnings += ("a figure that never moves, such as a chair or a poster, was dropped",) * (
            len(kept) < len(moved)
        )
    numbers = np.array(sorted(set(timeline)), np.float64)
    check_size(len(numbers), points.shape[1])
    check_size(len(numbers) * len(kept) / 2, 0)
    places = np.searchsorted(numbers, frames)
    for number, track in enumerate(kept, 1):
        person = f"person{number}" if len(kept) > 1 or not detections.part else ""
        part = "-".join(filter(None, [detections.part, person]))
        readings = []
        for reading in (detections, *detections.alternatives):
            own = np.full((len(numbers), *reading.points.shape[1:]), np.nan, np.float32)
            own[places[track]] = reading.points[track]
            readings.append(replace(reading, points=own, numbers=numbers, part=part, warnings=warnings))
        yield replace(readings[0], alternatives=tuple(readings[1:]))


def _movement(poses: Floats) -> float:
    """How far the liveliest point moves, in body sizes, leaving out the jitter from frame to frame."""
    if len(poses) < 12:
        return _LINKING.still
    sixths = poses[: len(poses) // 6 * 6].reshape(6, -1, *poses.shape[1:])
    means = np.nansum(sixths, axis=1) / (sixths == sixths).sum(axis=1)
    return float(np.fmax.reduce(extent(means.swapaxes(0, 1))) / np.fmax.reduce(extent(means)))


def _link(detections: list[_Detection]) -> list[list[_Detection]]:
    """Follow the tracker's identities where they tell people apart, and positions where they do not."""
    frames = [list(group) for _, group in groupby(detections, key=lambda one: one.frame)]
    if len(frames) == len(detections):
        return [detections]
    if max(map(len, frames)) > MAX_PEOPLE:
        raise ReadError(f"a frame has more than {MAX_PEOPLE} people")
    identified = all(len({one.identity for one in frame} - {None}) == len(frame) for frame in frames)
    # Identities that merely number each frame's detections say nothing.
    identified &= any({one.identity for one in frame} != set(range(len(frame))) for frame in frames)
    tracks: list[list[_Detection]] = []
    recent: list[tuple[int, list[_Detection]]] = []  # each track with the step at which it was last seen
    owners: dict[Hashable, list[_Detection]] = {}
    for step, frame in enumerate(frames):
        recent = [(last, track) for last, track in recent if step - last <= _LINKING.memory][
            -2 * MAX_PEOPLE :
        ]
        matched = {index: owners[one.identity] for index, one in enumerate(frame) if one.identity in owners}
        if len({id(track) for track in matched.values()}) < len(matched):
            matched = {
                index: track
                for index, track in matched.items()
                if track[-1].identity == frame[index].identity
            }
        free = [entry for entry in recent if not any(entry[1] is track for track in matched.values())]
        strangers = [index for index in range(len(frame)) if index not in matched]
        for stranger, track in _nearest([frame[index].pose for index in strangers], free, step):
            matched[strangers[stranger]] = track
        for index, one in enumerate(frame):
            if index not in matched:
                tracks.append(matched.setdefault(index, []))
            matched[index].append(one)
            if identified:
                owners[one.identity] = matched[index]
        recent = [entry for entry in recent if entry[1][-1].frame != frame[0].frame]
        recent += [(step, track) for track in matched.values()]
    return tracks


def _nearest(
    poses: list[Floats], free: list[tuple[int, list[_Detection]]], step: int
) -> Iterator[tuple[int, list[_Detection]]]:
    """Pair poses with tracks, the closest first. Long, fresh tracks that share many joints are preferred."""
    if not poses or not free:
        return
    new, old = np.array(poses), np.array([track[-1].pose for _, track in free])
    apart = np.linalg.norm(new[:, None] - old[None], axis=3)
    shared = np.count_nonzero(apart == apart, axis=2)
    moved = np.nansum(apart, axis=2) / shared / np.maximum.outer(extent(new), extent(old))
    unseen = np.array([step - last - 1 for last, _ in free])
    youth = np.array([1 / len(track) for _, track in free])
    costs = moved + 0.002 * unseen + 0.1 * youth + 0.2 * (1 - shared / new.shape[1])
    costs[~(moved < _LINKING.reach + np.minimum(0.03 * unseen, 0.5))] = np.inf
    while np.isfinite(costs.min()):
        pose, track = np.unravel_index(costs.argmin(), costs.shape)
        yield int(pose), free[track][1]
        costs[pose] = costs[:, track] = np.inf
