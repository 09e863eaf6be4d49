"""Spans as the text of a JSON Lines, CSV or WebVTT file."""

import csv
import html
import io
import json
from collections.abc import Mapping, Sequence
from typing import Any

from mwes.errors import UsageError
from mwes.formats.text import to_cell

Rows = Sequence[Mapping[str, Any]]  # with name, label, start and end


def as_json_lines(rows: Rows) -> str:
    return "".join(json.dumps(row) + "\n" for row in rows)


def as_csv(rows: Rows) -> str:
    """A table that `mwes label` reads."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["name", "label", "start", "end"])
    for row in rows:
        words = to_cell(row["name"]), to_cell(row["label"])
        writer.writerow([*words, f"{row['start']:.3f}", f"{row['end']:.3f}"])
    return text.getvalue()


def as_webvtt(rows: Rows) -> str:
    """Subtitles for one recording. A cue's text is one line, with no markup."""
    cues = []
    for row in rows:
        text = html.escape(" ".join(row["label"].split()), quote=False)
        cues.append(f"{_clock(row['start'])} --> {_clock(row['end'])}\n{text}\n")
    return "\n".join(["WEBVTT\n", *cues])


def _clock(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"


def format_spans(rows: Rows, form: str) -> str:
    """Rows with name, label, start and end, as the text of a "jsonl", "csv" or "vtt" file."""
    writers = {"jsonl": as_json_lines, "csv": as_csv, "vtt": as_webvtt}
    if form not in writers:
        raise UsageError(f"form must be jsonl, csv or vtt, not {form!r}")
    return writers[form](rows)
