"""Imports the saved objects of dashboards/ into OpenSearch Dashboards."""

import json
from collections.abc import Sequence

import urllib3

from mwes.errors import StoreError
from mwes.stores.opensearch.cluster import cause_of, parse_endpoint, sign_in_header
from mwes.stores.opensearch.indices import shipped

_SHIPPED_FOR = "motions"  # In the file this word is always the collection's name.


def saved_objects(name: str, fields: Sequence[str] = ()) -> str:
    """NDJSON for a collection's valid name. Each collection's objects have ids of their own.

    The recordings' `fields`, as the mapping calls them, become further columns of the table.
    """
    text = shipped(f"dashboards/{_SHIPPED_FOR}.ndjson").replace(_SHIPPED_FOR, name)
    objects = list(map(json.loads, text.splitlines()))
    for each in objects:
        if each["type"] == "search":
            each["attributes"]["columns"] += fields
    return "".join(json.dumps(each) + "\n" for each in objects)


def import_saved_objects(name: str, fields: Sequence[str], url: str) -> str:
    """Import them, replacing those of an earlier import, and give the dashboard's URL."""
    endpoint = parse_endpoint(url)
    base = endpoint.origin + endpoint.path
    try:
        with urllib3.PoolManager(ca_certs=endpoint.certificates, retries=False, timeout=60) as client:
            response = client.request(
                "POST",
                f"{base}/api/saved_objects/_import?overwrite=true",
                fields={"file": (f"{name}.ndjson", saved_objects(name, fields), "application/ndjson")},
                headers={"osd-xsrf": "true"} | sign_in_header(endpoint),
            )
    except urllib3.exceptions.HTTPError as error:
        raise StoreError(f"Cannot reach Dashboards at {base}: {cause_of(error)}.") from None
    try:
        answer = dict(response.json())
    except (ValueError, TypeError):
        answer = {}
    if answer.get("success") is not True:
        failed = ", ".join(f"{each['id']} ({each['error']['type']})" for each in answer.get("errors", ()))
        cause = failed or answer.get("message") or f"HTTP status {response.status}"
        raise StoreError(f"Dashboards at {base} did not import the saved objects: {cause}.")
    return f"{base}/app/dashboards#/view/mwes-{name}-overview"
