"""What is learned about each cluster once, and saved with the model: its name, typical path and marks."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from clickbraid.records import Record
from clickbraid.summary.labels import label_all
from clickbraid.summary.marks import find_marks
from clickbraid.summary.members import member_views, session_offsets
from clickbraid.summary.names import Clue, Clues, name_all
from clickbraid.summary.places import Place, choose_places, count_places, locate
from clickbraid.summary.records import Mark
from clickbraid.summary.typical import RARE_REACH, typical_path

if TYPE_CHECKING:
    from clickbraid.clusters import ClusterModel

LABELLED_GROUPS = 60
ONE_PAGE_SHARE = 0.9  # A cluster is named as one of single pages if this share of it saw only one.
PLACES = pl.Schema({"cluster": pl.Int32, "group": pl.String, "prefix": pl.String, "number": pl.Int32})


class PathStep(Record, frozen=True):
    """The pages of `group` whose tokens begin with `prefix`, and the `page` among them that is seen most."""

    group: str
    prefix: str
    label: str
    page: str


class Profile(Record, frozen=True):
    """What a cluster is."""

    name: str
    steps: list[PathStep]
    marks: list[Mark]
    cohesion: float | None
    stability: float | None


class Profiles(Record, frozen=True):
    """Each cluster's profile, by its id, and the label of each page or group that they and the report name."""

    clusters: list[Profile]
    labels: dict[str, str]

    def steps_of(self, members: pl.DataFrame) -> np.ndarray:
        """The step of its cluster's path that each view matches, or -1."""
        steps = [
            (cluster, step.group, step.prefix, number)
            for cluster, profile in enumerate(self.clusters)
            for number, step in enumerate(profile.steps)
        ]
        return locate(members, pl.DataFrame(steps, PLACES, orient="row"))


def learn_profiles(
    views: pl.DataFrame, assigned: pl.DataFrame, model: "ClusterModel", *, known: Profiles | None = None
) -> Profiles:
    """Describe each cluster from a sample of its members.

    Parameters
    ----------
    views
        `session`, `page` and `group`, with `strand` and `inferred` if known, sorted by session and click order.
    assigned
        What `Clusterer.assign` gives for them.
    model
        The clusters.
    known
        Profiles of the model's first clusters, which are kept as they are.
    """
    known = known or Profiles([], {})
    fresh = range(len(known.clusters), model.n_clusters)
    members = member_views(views, assigned)
    counts = count_places(members)
    places = sorted(choose_places(counts, RARE_REACH), key=lambda place: (place.cluster, -place.reach))
    numbered = pl.DataFrame([(*place[:3], at) for at, place in enumerate(places)], PLACES, orient="row")
    members = members.with_columns(place=locate(members, numbered))
    by_cluster = {key[0]: part for key, part in members.partition_by("cluster", as_dict=True).items()}
    paths = {cluster: _path(by_cluster[cluster]) if cluster in by_cluster else [] for cluster in fresh}
    one_page = {cluster for cluster, part in by_cluster.items() if _is_one_page(part)}
    pages = _most_seen(members, "place")

    texts = {at: _text(places[at]) for path in paths.values() for at in path}
    wanted = [*_largest_groups(members), *texts.values()]
    labels = known.labels | label_all([text for text in wanted if text not in known.labels], known.labels.values())
    elsewhere = _reach_elsewhere(counts, numbered, set(by_cluster) - one_page)
    clues = [
        Clues([Clue(labels[texts[at]], places[at].reach, elsewhere.get(at, 0.0)) for at in path], c in one_page, None)
        for c, path in paths.items()
    ]
    names = name_all(clues, (profile.name for profile in known.clusters))
    marks = find_marks(members)
    learned = [
        Profile(
            name=name,
            steps=[PathStep(places[at].group, places[at].prefix, labels[texts[at]], pages[at]) for at in path],
            marks=marks[cluster],
            cohesion=_quality(model.cohesion, cluster),
            stability=_quality(model.stability, cluster),
        )
        for (cluster, path), name in zip(paths.items(), names, strict=True)
    ]
    return Profiles([*known.clusters, *learned], labels)


def _path(members: pl.DataFrame) -> list[int]:
    numbers = members["place"].to_numpy()
    used = np.unique(numbers[numbers >= 0])
    path = typical_path(np.where(numbers < 0, -1, np.searchsorted(used, numbers)), session_offsets(members))
    return [int(used[step]) for step in path]


def _is_one_page(members: pl.DataFrame) -> bool:
    pages = members.group_by("session").agg(pl.col("page").n_unique())["page"]
    return (pages == 1).sum() >= ONE_PAGE_SHARE * len(pages)


def _most_seen(members: pl.DataFrame, within: str) -> dict[int, str]:
    counts = members.group_by(within, "page").len().sort("len", "page", descending=[True, False])
    return dict(counts.unique(within, keep="first").select(within, "page").iter_rows())


def _largest_groups(members: pl.DataFrame) -> list[str]:
    counts = members.group_by("group").len().sort("len", "group", descending=[True, False])
    return counts["group"].head(LABELLED_GROUPS).to_list()


def _text(place: Place) -> str:
    return f"/{place.prefix[:-1]}" if place.prefix else place.group


def _reach_elsewhere(counts: pl.DataFrame, places: pl.DataFrame, rivals: set[int]) -> dict[int, float]:
    reaches = places.join(counts.filter(pl.col("cluster").is_in(rivals)), on=["group", "prefix"])
    others = reaches.filter(pl.col("cluster") != pl.col("cluster_right")).sort("cluster_right")
    total = others.group_by("number").agg(pl.col("reach").sum().round(9) / max(len(rivals) - 1, 1))
    return dict(total.iter_rows())


def _quality(values, cluster: int) -> float | None:
    return None if values is None or values[cluster] is None else float(values[cluster])
