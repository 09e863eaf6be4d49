import pytest

from mwes.errors import UsageError
from mwes.stores.opensearch.cluster import parse_address


@pytest.mark.parametrize(
    ("url", "hosts", "location"),
    [
        ("http://localhost:9200/motions", [("localhost", 9200)], "http://localhost:9200/motions"),
        (" HTTP://localhost:9200/motions/\n", [("localhost", 9200)], "http://localhost:9200/motions"),
        ("https://one/search/motions?shards=2", [("one", 443)], "https://one/search/motions"),
        ("http://[::1]:9200,two/motions", [("::1", 9200), ("two", 80)], "http://[::1]:9200,two/motions"),
        ("http://one:1,http://two:2/motions", [("one", 1), ("two", 2)], "http://one:1,two:2/motions"),
    ],
)
def test_urls_as_people_type_them(url, hosts, location):
    address = parse_address(url)
    assert (list(address.endpoint.hosts), address.name, address.location) == (hosts, "motions", location)


@pytest.mark.parametrize(("typed", "meant"), [("s3%2Fcret", "s3/cret"), ("s3/c?r#e,t@:", "s3/c?r#e,t@:")])
def test_a_typed_password_is_used_and_not_shown(typed, meant):
    address = parse_address(f"https://ann:{typed}@one:9200/motions")
    assert address.endpoint.sign_in == f"ann:{meant}"
    assert address.location == "https://one:9200/motions"
    assert "s3" not in repr(address)


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ("one:9200", "must end in a collection's name"),
        ("one:9200/?shards=2", "must end in a collection's name"),
        ("one:port/motions", "should look like"),
        ("/motions", "should look like"),
        *(
            (f"one/{name}", "cannot name a collection")
            for name in ("Motions", "*", "a,b", "_all", "-a", "..", "a b", "%2A", "a.mwes-data", "x" * 201)
        ),
        *((f"one/motions?{query}", "options are") for query in ("shards=0", "replicas=x", "password=s3cret")),
    ],
)
def test_a_wrong_url_is_explained_without_its_password(rest, cause):
    with pytest.raises(UsageError, match=cause) as raised:
        parse_address(f"https://ann:s3cret@{rest}")
    assert "s3cret" not in str(raised.value)


def test_the_environments_password_never_leaves_the_machine_unencrypted(monkeypatch):
    monkeypatch.setenv("MWES_OPENSEARCH_USER", "ann")
    monkeypatch.setenv("MWES_OPENSEARCH_PASSWORD", "s3cret")
    for origin in "https://one", "http://localhost:9200", "http://[::1]:9200":
        assert parse_address(f"{origin}/motions").endpoint.sign_in == "ann:s3cret"
    assert parse_address("https://bob@one/motions").endpoint.sign_in == "bob:s3cret"
    with pytest.raises(UsageError, match="unencrypted"):
        parse_address("http://localhost,one/motions")
