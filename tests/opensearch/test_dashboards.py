"""The saved objects against the real mapping and server. A stand-in takes the place of Dashboards itself."""

import email
import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from mwes.cli.main import main
from mwes.stores.opensearch import DEFAULT_VERSION
from mwes.stores.opensearch.dashboards import saved_objects
from mwes.stores.protocol import Label
from tests.opensearch_fixtures import free_port
from tests.stores.model import record


def objects_of(name):
    return [json.loads(line) for line in saved_objects(name).splitlines()]


def test_every_reference_resolves_and_collections_share_no_id():
    objects = objects_of("dances")
    ids = {(each["type"], each["id"]) for each in objects}
    assert len(ids) == len(objects)
    assert not ids & {(each["type"], each["id"]) for each in objects_of("sports")}
    for each in objects:
        attributes = each["attributes"]
        source = json.loads(attributes.get("kibanaSavedObjectMeta", {}).get("searchSourceJSON", "{}"))
        used = [panel["panelRefName"] for panel in json.loads(attributes.get("panelsJSON", "[]"))]
        used += [source["indexRefName"]] if each["type"] in ("visualization", "search") else []
        assert used == [reference["name"] for reference in each["references"]]
        assert {(reference["type"], reference["id"]) for reference in each["references"]} <= ids


def test_the_charts_and_the_table_work_on_the_real_index(store, name, ask):
    with store.writing():
        store.put(
            [record("x/y/d", [3], format="c3d", duration=11.0, labels=(Label("walk"), Label("walk", 0, 1)))]
        )
    by_id = {each["id"].rpartition("-")[2]: each["attributes"] for each in objects_of(name)}
    index = by_id["pattern"]["title"]
    charts = {}
    for id, attributes in by_id.items():
        if "visState" in attributes:
            _, buckets = json.loads(attributes["visState"])["aggs"]
            asked = {
                key: buckets["params"][key]
                for key in ("field", "size", "interval")
                if key in buckets["params"]
            }
            answer = ask("POST", f"{index}/_search", {"size": 0, "aggs": {"chart": {buckets["type"]: asked}}})
            charts[id] = {
                each["key"]: each["doc_count"] for each in answer["aggregations"]["chart"]["buckets"]
            }
    assert charts == {
        "words": {"1": 1, "2": 2, "3": 3},
        "durations": {0: 3, 5: 0, 10: 1},
        "labels": {"walk": 1},
        "formats": {"bvh": 3, "c3d": 1},
    }

    hidden = [each["value"] for each in json.loads(by_id["pattern"]["sourceFilters"])]
    table = {
        "_source": {"excludes": hidden},
        "sort": [dict(by_id["recordings"]["sort"])],
        "docvalue_fields": ["added"],
    }
    (hit,) = ask("POST", f"{index}/_search", table | {"query": {"term": {"folder": "x/y"}}})["hits"]["hits"]
    assert set(hit["_source"]) == {*by_id["recordings"]["columns"], "words", "word_count"}
    assert hit["fields"]["added"] == ["2023-11-14T22:13:20.123Z"]


def test_fields_are_columns_that_filter_by_their_type(store, opensearch_location, name, ask):
    fields = {"subject": "S1", "age": 9, "date": "2024-03-05", "mass (kg)": 70.5}
    with store.writing():
        store.put([record("d", [3], fields=fields), record("e", [3], fields={"age": 30, "date": "unknown"})])
    printed = CliRunner().invoke(main, ["dashboards", "-c", opensearch_location, "--print"]).stdout
    (table,) = [each for each in map(json.loads, printed.splitlines()) if each["type"] == "search"]
    assert table["attributes"]["columns"][6:] == [
        "numbers.age",
        "dates.date",
        "numbers.mass__kg_",
        "fields.subject",
    ]
    for query in "fields.subject:S1", "numbers.age:<10", "dates.date:[2024-03-01 TO 2024-04-01]":
        hits = ask("POST", f"{name}/_search", {"query": {"query_string": {"query": query}}})["hits"]["hits"]
        assert [hit["_id"] for hit in hits] == ["d"]


def test_the_command_posts_the_objects_and_reports_each_failure(store, opensearch_location, name, serve):
    def run(url):
        return CliRunner().invoke(main, ["dashboards", "-c", opensearch_location, "--url", url])

    requests = []
    url = serve(lambda request: requests.append(request) or (200, {"success": True, "successCount": 7}))
    assert f"{url}/app/dashboards#/view/mwes-{name}-overview" in run(url).output
    (request,) = requests
    assert (request.path, request.headers["osd-xsrf"]) == (
        "/api/saved_objects/_import?overwrite=true",
        "true",
    )
    form = email.message_from_bytes(
        f"content-type: {request.headers['content-type']}\n\n".encode() + request.body
    )
    (file,) = form.get_payload()
    assert (file.get_filename(), file.get_payload()) == (f"{name}.ndjson", saved_objects(name))

    partly = {"success": False, "errors": [{"id": "chart", "error": {"type": "missing_references"}}]}
    for url, cause in (
        (serve(lambda request: (200, partly)), "chart (missing_references)"),
        (serve(lambda request: (503, "Not ready yet")), "HTTP status 503"),
        (f"http://127.0.0.1:{free_port()}", "connection refused"),
    ):
        result = run(url)
        assert (result.exit_code, cause in result.output) == (1, True)


@pytest.mark.parametrize("port", [9200, 5601])
def test_the_compose_file_publishes_on_loopback_only_and_runs_the_tested_version(port):
    text = (Path(__file__).parents[2] / "docker-compose.yml").read_text()
    assert re.findall(rf"- (\S*{port})\n", text) == [f"127.0.0.1:{port}:{port}"]
    assert re.findall(r"image: \S+:(\S+)", text) == [DEFAULT_VERSION] * 2
