"""The indices and aliases of one collection. Only an index that carries our mark is ever changed."""

from collections.abc import Mapping

import orjson

from mwes.errors import StoreError
from mwes.stores.opensearch.address import RESERVED, Address
from mwes.stores.opensearch.cluster import Cluster, Json, RefusedError
from mwes.stores.opensearch.shipped import shipped

DATA = "data"  # The part that holds the head and the blobs. Every other part is a generation of recordings.
_LAYOUT = ("number_of_shards", "number_of_replicas", "auto_expand_replicas")


class Indices:
    def __init__(self, cluster: Cluster, address: Address) -> None:
        self.cluster = cluster
        self.location = address.location
        self.name = address.name  # the alias of the current generation, for Dashboards and other tools
        self.head_alias = self.index("head")
        self._layout = address.layout

    def index(self, part: str) -> str:
        return self.name + RESERVED + part

    def fence(self, part: str, epoch: int) -> str:
        """The alias that writers go through. Taking it away shuts out a writer whose lease has lapsed."""
        return self.index(f"{part}-write-{epoch}")

    def ours(self) -> dict[str, list[str]]:
        """Each part that exists, with its aliases."""
        found = self.cluster.request("GET", "/" + self.index("*"), filter_path="*.aliases,*.mappings._meta")
        # The mark is the index's own name, so that somebody's clone of it is not ours.
        return {
            index.removeprefix(self.index("")): list(about.get("aliases", ()))
            for index, about in found.items()
            if about.get("mappings", {}).get("_meta", {}).get("mwes") == index
        }

    def require_name_free(self) -> None:
        """Refuse a name that is in use, unless by a creation of this collection that has not finished."""
        names = f"/{self.name},{self.index(DATA)},{self.head_alias}"
        found = self.cluster.request("GET", names + "/_mapping", ignore_unavailable="true")
        for index, about in found.items():
            if index != self.index(DATA) or about["mappings"].get("_meta", {}).get("mwes") != index:
                raise StoreError(
                    f"{self.location} is no mwes collection: the index {index} has taken the name. "
                    "It is left as it is; choose another name."
                )

    def create_data(self) -> None:
        # It holds the name until there are recordings.
        aliases = [self.name, self.head_alias, self.fence(DATA, 0)]
        self._create(DATA, "data", aliases, {"auto_expand_replicas": "0-1"})

    def create_recordings(self, generation: str, epoch: int, like: str) -> None:
        """Shards and replicas are those of the part `like`, unless the URL gives others."""
        index = self.index(like)
        settings = self.cluster.request("GET", f"/{index}/_settings")[index]["settings"]["index"]
        inherited = {key: settings[key] for key in _LAYOUT if key in settings}
        self._create(generation, "recordings", [self.fence(generation, epoch)], inherited)

    def point_aliases(self, present: Mapping[str, list[str]], generation: str, epoch: int) -> None:
        """In one step, which fails if the aliases are no longer as `present` says."""
        wanted = {(DATA, self.head_alias), (DATA, self.fence(DATA, epoch)), (generation or DATA, self.name)}
        if generation:
            wanted.add((generation, self.fence(generation, epoch)))
        held = {
            (part, alias)
            for part, aliases in present.items()
            for alias in aliases
            if alias == self.name or alias.startswith(self.index(""))
        }
        actions: list[Json] = [
            {"remove": {"index": self.index(part), "alias": alias, "must_exist": True}}
            for part, alias in held - wanted
        ]
        actions += [{"add": {"index": self.index(part), "alias": alias}} for part, alias in wanted - held]
        if actions:
            self.cluster.request("POST", "/_aliases", {"actions": actions})

    def delete(self, part: str) -> None:
        self.cluster.request("DELETE", "/" + self.index(part), ignore_unavailable="true")

    def size_on_disk(self) -> int:
        """Bytes, without replicas."""
        indices = ",".join(map(self.index, self.ours()))
        stats = self.cluster.request("GET", f"/{indices or self.index(DATA)}/_stats/store")
        return stats["_all"]["primaries"]["store"]["size_in_bytes"]

    def _create(self, part: str, mapping: str, aliases: list[str], settings: Json) -> None:
        body = orjson.loads(shipped(f"mappings/{mapping}.json"))
        body["mappings"]["_meta"] = {"mwes": self.index(part)}
        body["aliases"] = {alias: {} for alias in aliases}
        body["settings"] |= settings
        if "shards" in self._layout:
            body["settings"]["number_of_shards"] = self._layout["shards"]
        if "replicas" in self._layout:
            body["settings"] |= {
                "number_of_replicas": self._layout["replicas"],
                "auto_expand_replicas": "false",
            }
        try:
            self.cluster.request("PUT", "/" + self.index(part), body)
        except RefusedError as error:
            if error.kind != "resource_already_exists_exception":  # by a retry, or by another client
                raise
