"""Run as a program: sample an FBX file's takes with ufbx, which may crash, and write them to standard output.

For each take it writes one line of JSON, then ten float32 for each node and frame: translation,
rotation and scale. It imports nothing of mwes, so that it starts at once.
"""

import gc
import json
import os
import sys
from array import array
from typing import Any

_kept: list[Any] = []


def _elements(listed: Any) -> list[Any]:
    """ufbx 0.0.5 hands out a list's elements one reference short, so they must be held twice."""
    elements = list(listed)
    _kept.extend(elements * 2)
    return elements


def _say(facts: dict[str, Any]) -> None:
    sys.stdout.buffer.write(json.dumps(facts).encode() + b"\n")


def _sample(path: str, most_frames: int, most_nodes: int, most_samples: int, deepest: int) -> None:
    import ufbx

    gc.disable()
    scene = ufbx.load_file(
        path,
        ignore_geometry=True,
        ignore_embedded=True,
        load_external_files=False,
        node_depth_limit=deepest,
        inherit_mode_handling=ufbx.InheritModeHandling.HELPER_NODES,
    )
    # Parents come first.
    nodes = [node for node in _elements(scene.nodes) if node.mesh is None or len(node.children)]
    places = {node.typed_id: place for place, node in enumerate(nodes)}
    settings = scene.settings
    fps = settings.frames_per_second if 0 < settings.frames_per_second <= 1000 else 30.0
    for take in _elements(scene.anim_stacks):
        driven = [value for layer in _elements(take.layers) for value in _elements(layer.anim_values)]
        curves = _elements(curve for value in driven for curve in value.curves)
        spans = [(curve.min_time, curve.max_time) for curve in curves if curve is not None]
        first, last = min((span[0] for span in spans), default=0), max((span[1] for span in spans), default=0)
        # The take's own span counts, unless it misses the keys or is mostly empty.
        overlap = min(last, take.time_end) - max(first, take.time_begin)
        if overlap > 0.5 * (take.time_end - take.time_begin) > 0:
            first, last = take.time_begin, take.time_end
        frames = round((last - first) * fps) + 1 if last > first else 0
        too_large = frames > most_frames or len(nodes) > most_nodes or frames * len(nodes) > most_samples
        _say(
            {
                "take": take.name,
                "frames": frames,
                "fps": fps,
                "names": [node.name for node in nodes],
                "parents": [-1 if node.parent is None else places[node.parent.typed_id] for node in nodes],
                "up": int(settings.axes.up),
                "unit": settings.unit_meters,
            }
        )
        if too_large:
            break
        for node in nodes:
            values = array("f")
            for frame in range(frames):
                move, turn, scale = ufbx.evaluate_transform(take.anim, node, first + frame / fps)
                values.extend((*move, *turn, *scale))
            sys.stdout.buffer.write(values.tobytes())
    sys.stdout.buffer.flush()
    os._exit(0)


if __name__ == "__main__":
    try:
        _sample(sys.argv[1], *map(int, sys.argv[2:]))
    except Exception as error:  # ufbx has many exception types, and each is the file's fault.
        _say({"error": str(error) or type(error).__name__})
        sys.stdout.buffer.flush()
        os._exit(0)
