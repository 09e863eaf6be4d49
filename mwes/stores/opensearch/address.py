"""URLs and the sign-in that goes with them. No message made here repeats a password."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

from mwes._util.hosts import is_loopback
from mwes.errors import UsageError

RESERVED = ".mwes-"  # Joins a collection's name to the names of its indices and aliases.
_EXAMPLE = "http://localhost:9200/motions"
_PORTS = {"http": 80, "https": 443}
_LEAST = {"shards": 1, "replicas": 0}


@dataclass(frozen=True)
class Endpoint:
    """`http[s]://[user:password@]host[:port][,host[:port]...][/path][?query]`"""

    scheme: str
    hosts: tuple[tuple[str, int], ...]
    origin: str  # the scheme and hosts, as typed
    path: str  # with no slash at its end
    query: str
    sign_in: str | None = field(repr=False)  # user:password
    certificates: str | None  # a file of authorities to trust instead of the usual ones


@dataclass(frozen=True)
class Address:
    """Where a collection lives: the last part of the path is its name."""

    endpoint: Endpoint
    name: str
    layout: dict[str, int]  # "shards" and "replicas", where given

    @property
    def location(self) -> str:
        return self.endpoint.origin + self.endpoint.path


def parse_address(url: str) -> Address:
    endpoint = parse_endpoint(url)
    name = endpoint.path.rpartition("/")[2]
    if not name:
        raise UsageError(f"The URL must end in a collection's name, as in {endpoint.origin}/motions.")
    if not re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,199}", name) or RESERVED in name + "-":
        raise UsageError(
            f"{name!r} cannot name a collection: use up to 200 lower-case letters, digits and . _ - "
            f"that start with a letter or digit, without {RESERVED!r}."
        )
    layout = {}
    for key, value in parse_qsl(endpoint.query, keep_blank_values=True):
        if key not in _LEAST or not re.fullmatch(r"[0-9]{1,4}", value) or int(value) < _LEAST[key]:
            raise UsageError(
                f"A URL's options are shards and replicas, as in {_EXAMPLE}?shards=3&replicas=1."
            )
        layout[key] = int(value)
    return Address(endpoint, name, layout)


def parse_endpoint(url: str) -> Endpoint:
    scheme, _, rest = url.strip().partition("://")
    scheme = scheme.lower()
    typed_sign_in, _, rest = rest.rpartition("@")  # First, as a password may hold any of / ? # , @
    try:
        if scheme not in _PORTS:
            raise ValueError
        # Each host of a list may repeat the scheme.
        authority, path, query = re.split(
            r"(/[^?]*|(?=\?)|$)\??", rest.replace(f",{scheme}://", ","), maxsplit=1
        )
        hosts = tuple(_host(text, _PORTS[scheme]) for text in authority.split(","))
    except ValueError:
        raise UsageError(
            f"The URL should look like {_EXAMPLE}, or https://one:9200,two:9200/motions."
        ) from None
    is_typed = ":" in typed_sign_in
    sign_in = unquote(typed_sign_in) if is_typed else _sign_in_from_environment(unquote(typed_sign_in))
    if sign_in and not is_typed and scheme == "http" and not all(is_loopback(host) for host, _ in hosts):
        raise UsageError(
            f"MWES_OPENSEARCH_PASSWORD would travel to {authority} unencrypted: use https://, or unset it."
        )
    certificates = os.environ.get("MWES_OPENSEARCH_CA") or None
    if certificates and scheme == "https" and not Path(certificates).is_file():
        raise UsageError(f"MWES_OPENSEARCH_CA names {certificates}, which is no file.")
    return Endpoint(scheme, hosts, f"{scheme}://{authority}", path.rstrip("/"), query, sign_in, certificates)


def _host(text: str, default_port: int) -> tuple[str, int]:
    parts = urlsplit("//" + text.strip())
    if not parts.hostname or parts.fragment or " " in parts.hostname:
        raise ValueError
    return parts.hostname, parts.port or default_port


def _sign_in_from_environment(typed_user: str) -> str | None:
    user = typed_user or os.environ.get("MWES_OPENSEARCH_USER")
    password = os.environ.get("MWES_OPENSEARCH_PASSWORD")
    if password and not user:
        raise UsageError("MWES_OPENSEARCH_PASSWORD is set, but MWES_OPENSEARCH_USER is not.")
    return f"{user}:{password}" if password else None
