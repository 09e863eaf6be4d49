"""The browser's view of a collection: a JSON API, the page that uses it, and pages saved to a file."""

from pathlib import Path

STATIC = Path(__file__).with_name("static")
