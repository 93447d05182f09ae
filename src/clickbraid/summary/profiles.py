"""What is learned about each cluster once, and saved with the model: its name, typical path and marks."""

import numpy as np
import polars as pl

from clickbraid.clusters import ClusterModel
from clickbraid.records import Record
from clickbraid.summary.labels import label_all
from clickbraid.summary.marks import find_marks
from clickbraid.summary.members import member_views
from clickbraid.summary.names import Clue, Clues, name_all
from clickbraid.summary.places import locate
from clickbraid.summary.records import Mark
from clickbraid.summary.typical import typical_paths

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
    views: pl.DataFrame, assigned: pl.DataFrame, model: ClusterModel, *, known: Profiles | None = None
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
    members = member_views(views, assigned)
    found, marks, one_page = typical_paths(members), find_marks(members), _one_page_clusters(members)
    paths = {cluster: found.get(cluster, []) for cluster in range(len(known.clusters), model.n_clusters)}
    wanted = [*(stop.text for path in paths.values() for stop in path), *_largest_groups(members)]
    labels = label_all(wanted, known.labels)
    clues = [
        Clues([Clue(labels[stop.text], stop.reach, stop.elsewhere) for stop in path], cluster in one_page, None)
        for cluster, path in paths.items()
    ]
    names = name_all(clues, [profile.name for profile in known.clusters])
    learned = [
        Profile(
            name=name,
            steps=[PathStep(stop.group, stop.prefix, labels[stop.text], stop.page) for stop in path],
            marks=marks[cluster],
            cohesion=model.cohesion[cluster],
            stability=model.stability[cluster],
        )
        for (cluster, path), name in zip(paths.items(), names, strict=True)
    ]
    return Profiles([*known.clusters, *learned], labels)


def _one_page_clusters(members: pl.DataFrame) -> set[int]:
    sessions = members.group_by("cluster", "session").agg(one_page=pl.col("page").n_unique() == 1)
    shares = sessions.group_by("cluster").agg(pl.col("one_page").mean())
    return set(shares.filter(pl.col("one_page") >= ONE_PAGE_SHARE)["cluster"])


def _largest_groups(members: pl.DataFrame) -> list[str]:
    counts = members.group_by("group").len().sort("len", "group", descending=[True, False])
    return counts["group"].head(LABELLED_GROUPS).to_list()
