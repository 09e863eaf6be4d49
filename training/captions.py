"""Examples for the text networks: clips, and what may truly be said of each.

It comes from cmu's descriptions, the clips' geometry and actions.toml. The last two are model-labelled.
"""

import csv
import functools
import random
import re
import tomllib
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from mwes import demo
from mwes.body.canonical import FPS, normalised
from mwes.index.queries import mirror_image
from mwes.motion import JOINTS, Floats, Motion
from mwes.text.model import steps_of
from mwes.text.stems import stems_in
from training.choreography import Move, Points, performed, take_of, travelling, turned

Item = TypeVar("Item")

ACTIONS = tomllib.loads(Path(__file__).with_name("actions.toml").read_text())
SHARES = {"described": 0.35, "measured": 0.18, "others": 0.03, "choreographed": 0.44}
_SAYINGS = {name: action["says"].split("; ") for name, action in ACTIONS.items()}
_MOVES = {
    name: list(map(Move.parse, action["moves"])) for name, action in ACTIONS.items() if "moves" in action
}
_BY_ODDS = [name for name, moves in _MOVES.items() for _ in range(1 + len(moves))]
_NO_DESCRIPTION = re.compile(
    r"^clean(ed)?$|cleaned ?grs|bad amc|\(.*subject.*|lost marker|.*movie.*match|no movie", re.I
)
# What these performers' descriptions take for granted
_TOPICS = {
    "63": "golf", "64": "golf", "123": "walk carry", "125": "swim", "126": "swim", "134": "skateboard",
    "135": "karate",
}  # fmt: skip
_OTHER_NAMES = {
    "deep-squat": "squat", "hurdle-step": "knee", "inline-lunge": "lunge", "side-lunge": "side_lunge",
    "leg-raise": "knee", "shoulder-abduction": "raise_sideways", "shoulder-extension": "swing_arms",
    "shoulder-scaption": "raise_forward", "jumping-jack": "jacks", "punch": "box",
}  # fmt: skip
# These are said only beside another fact.
_MODIFIERS = {"forward", "straight", "fast", "slow", "round", "stop"}
# A description counts for a clip only if its geometry shows these.
_CHECKED = {
    "walk": "going", "run": "going", "jump": "airborne", "kick": "foot up",
    "sit_down": "low", "seated": "low", "squat": "low",
}  # fmt: skip
_MEASURED = {
    "turn_left",
    "turn_right",
    "leftwards",
    "rightwards",
    "sit_down",
    "stand_up",
    "still",
    "arm",
    "leg",
}


class Caption(NamedTuple):
    text: str
    claims: frozenset[str]  # It is true of each clip whose facts make all these claims.


class Fact(NamedTuple):
    """An entry of actions.toml, or with `quoted` a phrase of a description."""

    name: str
    side: str = ""  # "left", "right" or "both"
    quoted: bool = False

    def claims(self) -> set[str]:
        if self.quoted:
            return {*(f'"{each}' for each in stems_in(self.name)), *named_in(self.name)}
        names = [self.name, *filter(None, ACTIONS[self.name].get("also", "").split("; "))]
        sides = [self.side, "one"] if self.side in ("left", "right") else [self.side] * bool(self.side)
        return {*names, *(f"{name} {side}" for name in names for side in sides)}

    def caption(self, draw: random.Random) -> Caption:
        if self.quoted:
            return Caption(self.name, frozenset(self.claims()))
        saying, side = draw.choice(_SAYINGS[self.name]), self.side
        if side and self.name not in ("arm", "leg", "hop"):
            side = draw.choices([side, "", side if side == "both" else "one"], [5, 4, 1])[0]
        is_leg = self.name == "leg" or ACTIONS[self.name].get("sides") == "foot"
        limb = draw.choice(["leg", "foot"] if is_leg else ["hand", "arm"])
        if side == "both":
            limb = draw.choice(["both ", "both ", "two ", ""]) + limb + "s"
        elif side:
            limb = f"{side} {limb}"
        if side and "*" not in saying:
            saying = draw.choice(
                [f"{saying} *", f"* {saying}", *[f"{side} {saying}"] * (side in ("left", "right"))]
            )
        return Caption(saying.replace("*", limb), frozenset([f"{self.name} {side}".strip()]))


@functools.cache
def named_in(phrase: str) -> set[str]:
    """The entries that it names, but for those that only the geometry can tell."""
    own = set(stems_in(phrase))
    return {name for name, stems in _SAID_WITH if stems <= own}


_SAID_WITH = [
    (name, set(stems_in(saying)))
    for name, sayings in _SAYINGS.items()
    for saying in sayings
    if name not in _MEASURED
    and "*" not in saying
    and saying not in ("box", "shoot", "bounce", "sit", "cut", "get up")
]


class Example(NamedTuple):
    steps: Floats  # (steps, INPUTS), as float16
    facts: list[Fact]
    claims: frozenset[str]

    def caption(self, draw: random.Random) -> Caption:
        """Of one fact, or of a few."""
        first = draw.choice([fact for fact in self.facts if fact.name not in _MODIFIERS] or self.facts)
        others = [fact for fact in self.facts if fact != first]
        chosen = [first, *draw.sample(others, min(len(others), draw.choice([0, 0, 1, 1, 2])))]
        if draw.random() < 0.7:
            chosen.sort(key=self.facts.index)
        texts, claims = zip(*(fact.caption(draw) for fact in chosen), strict=True)
        return Caption(" ".join(texts), frozenset().union(*claims))


class Trial(NamedTuple):
    body: Points  # (frames, joints, 3) at FPS, facing forward
    travel: Points  # (frames, 4)
    phrases: list[str]

    def cut(self, first: int, frames: int) -> "Trial":
        return Trial(self.body[first : first + frames], self.travel[first : first + frames], self.phrases)

    def mirrored(self) -> "Trial":
        phrases = [
            re.sub("left|right", lambda side: "right" if side[0] == "left" else "left", each)
            for each in self.phrases
        ]
        return Trial(mirror_image(Motion(self.body)).positions, self.travel * (-1, 1, 1, -1), phrases)


def descriptions(data: Path) -> dict[str, list[str]]:
    """The phrases of each described trial of cmu."""
    phrases = {}
    with (data / "cmu" / "descriptions.csv").open() as file:
        for row in csv.DictReader(file):
            text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", _NO_DESCRIPTION.sub("", row["description"])).lower()
            text = re.sub(
                r"(?<=...)(walk|jump)\b|\b(?:walk|jump)(?=for|tur|str|sma|dig|fig)", r" \g<0> ", text
            )
            topic = _TOPICS.get(row["performer"], "")
            own = [f"{topic} {each}".strip() for each in re.split(r"[,;]| - | and ", text) if stems_in(each)]
            phrases[row["name"]] = own
    return phrases


def motion_in(path: Path) -> Motion:
    """Not through `mwes.read`, so that a change in reading does not change the weights. No neck is needed."""
    with np.load(path) as file:
        names, points, fps = file["joints"].tolist(), file["positions"].astype(np.float32), float(file["fps"])
    points[~points.any(axis=(1, 2))] = np.nan
    places = [names.index(joint if joint in names else "head") for joint in JOINTS]
    return Motion(np.ascontiguousarray(points[:, places]), JOINTS, fps, path.stem)


def cmu(data: Path, is_wanted: Callable[[str], bool]) -> Iterator[Motion]:
    """The trials of some performers, but for the few whose joints are mixed up."""
    for path in sorted((data / "cmu" / "recordings").glob("*.npz")):
        if is_wanted(path.stem.partition("_")[0]):
            motion = motion_in(path)
            shoulders, hips = (motion.positions[:, at] - motion.positions[:, at + 3] for at in (3, 9))
            if np.nansum(shoulders * hips) > 0:
                yield motion


def trial_of(motion: Motion, phrases: list[str]) -> Trial:
    body = normalised(motion)
    return Trial(body.positions, body.travel, phrases)


def measured(trial: Trial) -> tuple[list[Fact], set[str]]:
    """What the geometry shows, helped by the description. And the values of _CHECKED that hold."""
    body, travel, phrases = trial
    named, words = set().union(*map(named_in, phrases)), set(stems_in(" ".join(phrases)))
    side, rise, ahead, _ = uniform_filter1d(travel, 12, axis=0, mode="nearest").T
    speed, turning = np.hypot(side, ahead), np.degrees(travel[:, 3].sum() / FPS)
    height, upright = -body[:, [11, 14], 1].min(axis=1), body[:, 1, 1] / 0.5
    stands, going = (height > 0.68) & (upright > 0.8), speed > 0.35
    seconds, names, facts = len(body) / FPS, [], []
    feet = body[:, 11, 1] - body[:, 14, 1]
    signs = {
        "going": going.mean() > 0.25,
        "airborne": travel[:, 1].max() > 0.6,
        "foot up": abs(feet).max() > 0.3,
        "low": height.min() < 0.66,
    }
    if going.mean() > 0.6 and stands.mean() > 0.8:
        pace, (across, along) = speed[going].mean(), (side[going].mean(), ahead[going].mean())
        gait = (
            "run"
            if pace > 2.1 or ("run" in named and pace > 1.5)
            else "walk" * bool("walk" in named and pace < 1.8)
        )
        names += [gait] * bool(gait)
        if abs(across) > 0.75 * pace:
            names += ["sideways", "leftwards" if across > 0 else "rightwards"]
        elif abs(along) > 0.75 * pace:
            names += ["forward" if along > 0 else "backward"]
            names += ["straight"] * bool(np.ptp(travel[:, 3].cumsum()) / FPS < 0.3)
            names += ["round"] * bool(abs(turning) > 200 and seconds > 3)
        names += ["fast"] * bool(pace > {"walk": 1.5, "run": 3.5}.get(gait, 9))
        names += ["slow"] * bool(pace < {"walk": 0.8, "run": 2.2}.get(gait, 0))
        names += ["stop"] * bool(speed[-3:].max() < 0.2)
    if stands[0] and stands[-1]:
        if abs(turning) > max(35, 12 * seconds):
            names += ["turn_right" if turning > 0 else "turn_left"]
            names += ["turn_around"] * bool(140 < abs(turning) < 230) + ["spin"] * bool(
                abs(turning) > max(280, 120 * seconds)
            )
        if abs(climbed := rise.sum() / FPS) > 0.35 and signs["going"]:
            names += ["upstairs" if climbed > 0 else "downstairs"]
    if words & {"sit", "chair", "stool", "stepstool"}:
        sits = (height < 0.66) & (upright > 0.6) & (speed < 0.15)
        names += ["sit_down"] * bool(stands[0] and sits[-1]) + ["stand_up"] * bool(sits[0] and stands[-1])
        names += ["seated"] * bool(sits.mean() > 0.9)
    lies = (height < 0.25) & (abs(upright) < 0.4)
    names += ["lie"] * bool(lies.mean() > 0.8 and "swim" not in named) + ["get_up"] * bool(
        lies[0] and stands[-1]
    )
    names += ["lie_down"] * bool(stands[0] and lies[-1]) + ["upside_down"] * bool(
        (upright < -0.7).mean() > 0.2
    )
    names += ["bend_over"] * bool(((upright < 0.55) & (height > 0.6)).mean() > 0.2 and upright.min() > -0.6)
    names += ["crouch"] * bool(
        ((height < 0.55) & (height > 0.25) & (upright > 0.3)).mean() > 0.5 and "sit" not in words
    )
    hands = np.linalg.norm(np.diff(body[:, [5, 8]], axis=0), axis=2).mean(axis=0) * FPS
    names += ["still"] * bool(
        stands.all() and speed.max() < 0.15 and hands.max() < 0.16 and body[:, [5, 8], 1].max() < 0.1
    )
    raised = ((body[:, [5, 8], 1] > body[:, 2:3, 1] + 0.05) & stands[:, None]).mean(axis=0)
    if raised.max() > 0.2:
        facts.append(
            Fact("raise_hand", "both" if raised.min() > 0.15 else ("left", "right")[raised.argmax()])
        )
    if hands.max() > max(0.3, 3 * hands.min()):
        lead = ("left", "right")[hands.argmax()]
        facts += [
            Fact(name, lead)
            for name in ("arm", *sorted(named))
            if name == "arm" or "hand" in ACTIONS[name].get("sides", "")
        ]
    if "kick" in named and max(feet.max(), -feet.min()) > max(0.3, 1.5 * min(feet.max(), -feet.min())):
        facts.append(Fact("kick", "left" if feet.max() > -feet.min() else "right"))
    return [*map(Fact, names), *facts], {sign for sign, holds in signs.items() if holds}


class Examples:
    def __init__(self, data: Path, left_out: Collection[str], seed: int) -> None:
        """`left_out` are numbers of cmu's performers."""
        self._random, phrases = np.random.default_rng(seed), descriptions(data)
        motions = cmu(data, lambda performer: performer not in left_out)
        trials = [trial_of(motion, phrases.get(motion.name, [])) for motion in motions]
        self._trials = [trial for trial in trials if len(trial.body) >= FPS]
        counts = Counter(tuple(trial.phrases) for trial in self._trials)
        lengths = np.array([len(trial.body) for trial in self._trials])
        odds = lengths**0.25 * [bool(own) / counts[tuple(own)] ** 0.5 for _, _, own in self._trials]
        self._odds = odds / odds.sum()
        showing: dict[str, list[tuple[Trial, int]]] = {}
        self._others = list(self._other_trials(data))
        self._beneath: dict[str, list[Trial]] = {"still": [], "walk": [], "run": [], "seated": []}
        for trial in self._trials:
            for first in range(0, len(trial.body) - 14, 30):
                facts = measured(piece := trial.cut(first, 60))[0]
                is_astride = abs(piece.body[:, 11, 2] - piece.body[:, 14, 2]).min() > 0.25
                for fact in facts:
                    showing.setdefault(fact.name, []).append((trial, first))
                    if fact.name in self._beneath and piece.body[:, [5, 8], 1].max() < 0.4 and not is_astride:
                        self._beneath[fact.name].append(piece)
        # What the geometry seldom shows is drawn more often than it occurs.
        self._showing = [places for places in showing.values() for _ in range(round(len(places) ** 0.35))]
        for piece in self._beneath["still"]:  # cmu has few who sit.
            take = take_of(_MOVES["seated"][0], False, self._random)
            body = performed(take, piece.body[:1].repeat(len(take.presence), axis=0), self._random)
            self._beneath["seated"].append(Trial(body - body[:, :1], np.zeros((len(body), 4)), []))

    def _other_trials(self, data: Path) -> Iterator[tuple[Trial, str]]:
        with (data / "ui-prmd" / "repetitions.csv").open() as file:
            rows = [row for row in csv.DictReader(file) if row["label"] in _OTHER_NAMES]
        whole = {
            name: trial_of(motion_in(data / "ui-prmd" / "recordings" / f"{name}.npz"), [])
            for name in {row["name"] for row in rows}
        }
        for row in rows:
            start, end = (round(float(row[edge]) * FPS) for edge in ("start", "end"))
            yield whole[row["name"]].cut(start, end - start), _OTHER_NAMES[row["label"]]
        for seed, name in enumerate(demo.ACTIONS * 12):
            yield trial_of(demo.perform([name], 5000 + seed), []), _OTHER_NAMES.get(name, name)

    def drawn(self, count: int) -> list[Example]:
        examples: list[Example] = []
        for source, share in SHARES.items():
            wanted = len(examples) + round(share * count)
            while len(examples) < wanted:
                body, facts = self._choreographed() if source == "choreographed" else self._recorded(source)
                if facts:
                    claims = frozenset().union(*(fact.claims() for fact in facts))
                    examples.append(
                        Example(steps_of(self._disturbed(body))[0].astype(np.float16), facts, claims)
                    )
        return examples

    def _pick(self, items: list[Item]) -> Item:
        return items[self._random.integers(len(items))]

    def _recorded(self, source: str) -> tuple[Motion, list[Fact]]:
        draw = self._random
        if source == "others":
            trial, name = self._pick(self._others)
            trial, facts = trial.mirrored() if draw.random() < 0.5 else trial, [Fact(name)]
        else:
            if source == "measured":
                trial, first = self._pick(self._pick(self._showing))
                frames = draw.integers(20, 70)
                first += (60 - frames) // 2 + draw.integers(-8, 9)
            else:
                trial = self._trials[draw.choice(len(self._trials), p=self._odds)]
                frames = round(FPS * draw.uniform(2, 6) * min(3, len(trial.phrases)) ** 0.8)
                first = draw.integers(max(1, len(trial.body) - frames))
            is_sure = source == "described" or (len(trial.phrases) == 1 and len(trial.body) < 3 * frames)
            trial = trial.cut(max(0, min(first, len(trial.body) - frames)), frames)
            trial = trial.mirrored() if draw.random() < 0.5 else trial
            facts, signs = measured(trial)
            for phrase in trial.phrases if is_sure and Fact("still") not in facts else ():
                named = sorted(named_in(phrase))
                if all(_CHECKED[name] in signs for name in named if name in _CHECKED):
                    said = {fact.name for fact in facts}
                    facts = [
                        Fact(phrase, quoted=True),
                        *(Fact(name) for name in named if name not in said),
                        *facts,
                    ]
        # Games animate on the spot.
        on_the_spot = draw.random() < 0.12 and not {fact.name for fact in facts} & {"upstairs", "downstairs"}
        travel = trial.travel * ((0, 1, 0, 1) if on_the_spot else 1)
        return Motion(travelling(trial.body, travel), fps=FPS * np.exp(draw.normal(0, 0.1))), facts

    def _choreographed(self) -> tuple[Motion, list[Fact]]:
        draw, name = self._random, self._pick(_BY_ODDS)
        move, sides = self._pick(_MOVES[name]), ACTIONS[name].get("sides", "")
        is_both = sides == "hands" and draw.random() < 0.35
        is_mirrored = draw.random() < 0.5 and not name.startswith(("lean_", "leftwards", "rightwards"))
        take = take_of(move, is_both, draw)
        kind = (
            draw.choice(list(self._beneath), p=[0.7, 0.2, 0.02, 0.08])
            if move.leaves_legs and name != "still"
            else "still"
        )
        piece = self._pick(self._beneath[kind])
        piece = piece.mirrored() if draw.random() < 0.5 else piece
        frames = len(take.presence)
        if kind in ("walk", "run"):  # A gait cannot be played backwards, so the move is cut to fit.
            first = draw.integers(max(1, frames - len(piece.body) + 1))
            span = slice(first, first + len(piece.body))
            take = take._replace(
                controls={k: v[span] for k, v in take.controls.items()}, presence=take.presence[span]
            )
            frames = len(take.presence)
        back_and_forth = np.pad(np.arange(len(piece.body)), (0, frames), mode="reflect")[:frames]
        beneath = Trial(
            piece.body[back_and_forth], piece.travel[back_and_forth], [kind.replace("seated", "sit")]
        )
        motion = Motion(travelling(performed(take, beneath.body, draw), beneath.travel), fps=FPS)
        if move.leaves_legs and kind == "still" and draw.random() < 0.06:  # The picture ends at the hips.
            motion.positions[:, [10, 11, 13, 14]] = np.nan
        side = "both" if is_both else ("left", "right")[is_mirrored] * bool(sides)
        facts = [Fact(name, side)]
        if side and draw.random() < 0.1:
            facts.append(Fact("leg" if sides == "foot" else "arm", side))
        if kind != "still":  # Said half the time, so that "walk" finds a plain walk first.
            others = measured(beneath.mirrored() if is_mirrored else beneath)[0]
            facts += [fact for fact in others if not fact.side][:1] if draw.random() < 0.5 else []
        return mirror_image(motion) if is_mirrored else motion, facts

    def _disturbed(self, motion: Motion) -> Motion:
        """As another rig, a tilted sensor or a noisy tracker would give it."""
        draw, points = self._random, motion.positions
        noise = draw.standard_normal((2, *points.shape), np.float32)
        points = points + draw.normal(0, draw.uniform(0.003, 0.025), points.shape[1:])
        points[:, 2] += draw.normal(0, 0.025, 3)
        points += noise[0] * draw.exponential(0.006) + gaussian_filter1d(
            noise[1], 3, axis=0
        ) * draw.exponential(0.025)
        start = points[0, 0].copy()
        for axis, radians in ((0, 0.09), (2, 0.03)):  # The floor stays level.
            points = points[:, :1] + turned(points - points[:, :1], draw.normal(0, radians, (1, 1)), axis)
        return Motion((points - start).astype(np.float32), fps=float(motion.fps))
