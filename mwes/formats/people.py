"""A tracker's sightings, joined into one capture a person."""

from collections.abc import Hashable, Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from mwes.errors import ReadError
from mwes.formats.capture import Capture, check_size
from mwes.motion import Floats

_MEMORY = 90  # frames that a person may go unseen
_REACH = 0.35  # how far a person may move from one frame to the next, in body sizes
_SURELY_A_PERSON = 90  # frames
_MOST_IN_A_FRAME = 100


class Sighting(NamedTuple):
    frame: int
    pose: Floats  # (joints, axes), NaN where missing
    identity: Hashable = None  # the tracker's own, if it has one


def people(
    sightings: list[Sighting],
    frames: Iterable[int],
    part: str = "",
    warnings: tuple[str, ...] = (),
    **known: Any,
) -> Iterator[Capture]:
    """Each person on the whole timeline `frames`, the most seen first. Passing phantoms are dropped."""
    sightings = sorted((one for one in sightings if not np.isnan(one.pose).all()), key=lambda one: one.frame)
    if not sightings:
        raise ReadError("no person is tracked in any frame")
    if len({one.pose.shape for one in sightings}) > 1:
        raise ReadError("its poses do not all have the same number of joints")
    rows = {frame: row for row, frame in enumerate(sorted(set(frames)))}
    tracks = _link(sightings)
    seen = [sum(np.count_nonzero(one.pose[:, 0] == one.pose[:, 0]) for one in track) for track in tracks]
    enough = min(0.25 * max(seen), _SURELY_A_PERSON * len(sightings[0].pose) / 2)
    kept = [tracks[index] for index in np.argsort(-np.array(seen), kind="stable") if seen[index] >= enough]
    if len(kept) < len(tracks):
        warnings += (f"{len(tracks) - len(kept)} brief or partial detections of other people were dropped",)
    check_size(len(rows), len(sightings[0].pose))
    check_size(len(rows) * len(kept) / 2, 0)
    numbers = np.array(list(rows), np.float64)
    for number, track in enumerate(kept, 1):
        points = np.full((len(rows), *track[0].pose.shape), np.nan, np.float32)
        points[[rows[one.frame] for one in track]] = [one.pose for one in track]
        person = f"person{number}" if len(kept) > 1 or not part else ""
        name = "-".join(filter(None, [part, person]))
        yield Capture(points, numbers=numbers, part=name, warnings=warnings, **known)


def _link(sightings: list[Sighting]) -> list[list[Sighting]]:
    """Follow the tracker's identities where they tell people apart, and positions where they do not."""
    frames = [list(group) for _, group in groupby(sightings, key=lambda one: one.frame)]
    if len(frames) == len(sightings):
        return [sightings]
    if max(map(len, frames)) > _MOST_IN_A_FRAME:
        raise ReadError(f"a frame has more than {_MOST_IN_A_FRAME} people")
    identified = all(len({one.identity for one in frame} - {None}) == len(frame) for frame in frames)
    # Identities that merely number each frame's detections say nothing.
    identified &= any({one.identity for one in frame} != set(range(len(frame))) for frame in frames)
    tracks: list[list[Sighting]] = []
    recent: list[tuple[int, list[Sighting]]] = []  # each track with the step at which it was last seen
    owners: dict[Hashable, list[Sighting]] = {}
    for step, frame in enumerate(frames):
        recent = [(last, track) for last, track in recent if step - last <= _MEMORY][-2 * _MOST_IN_A_FRAME :]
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
    poses: list[Floats], free: list[tuple[int, list[Sighting]]], step: int
) -> Iterator[tuple[int, list[Sighting]]]:
    """Pair poses with tracks, the closest first. Long, fresh tracks that share many joints are preferred."""
    if not poses or not free:
        return
    new, old = np.array(poses), np.array([track[-1].pose for _, track in free])
    sizes = [(np.fmax.reduce(some, axis=1) - np.fmin.reduce(some, axis=1)).max(axis=1) for some in (new, old)]
    apart = np.linalg.norm(new[:, None] - old[None], axis=3)
    shared = np.count_nonzero(apart == apart, axis=2)
    moved = np.nansum(apart, axis=2) / shared / np.maximum.outer(*sizes)
    unseen = np.array([step - last - 1 for last, _ in free])
    youth = np.array([1 / len(track) for _, track in free])
    costs = moved + 0.002 * unseen + 0.1 * youth + 0.2 * (1 - shared / new.shape[1])
    costs[~(moved < _REACH + np.minimum(0.03 * unseen, 0.5))] = np.inf
    while np.isfinite(costs.min()):
        pose, track = np.unravel_index(costs.argmin(), costs.shape)
        yield int(pose), free[track][1]
        costs[pose] = costs[:, track] = np.inf
