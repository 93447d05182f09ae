"""The declared format, and results made under other rules."""

from typing import get_args

import msgspec
import pytest

import clickbraid as cb
from clickbraid.engine import rule_versions
from clickbraid.engine.model import SiteModel
from clickbraid.records import Record
from clickbraid.report import render_report
from clickbraid.sessions import Cleaning
from clickbraid.simulate import simulate_log
from clickbraid.store.format import FIELDS, NAMES
from clickbraid.urls import vocabulary


def records_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, Record) and annotation is not Cleaning:
        return {annotation}.union(*(records_in(field.type) for field in msgspec.structs.fields(annotation)))
    return set().union(*map(records_in, get_args(annotation)))


def test_the_format_declares_every_field_that_a_model_can_hold():
    declared = {record: set(FIELDS[name].values()) for record, name in NAMES.items()}
    assert declared == {record: set(record.__struct_fields__) for record in records_in(SiteModel)}


@pytest.fixture(scope="module")
def fewer_readers(tmp_path_factory):
    log = tmp_path_factory.mktemp("april") / "april.log"
    simulate_log(log, 30_000, seed=1, shares={"reader": 0.08})
    return log


@pytest.mark.filterwarnings("ignore:The baseline overlaps")
def test_a_changed_rule_does_not_pass_for_changed_traffic(shop_result, fewer_readers, tmp_path, monkeypatch):
    shop_result.save(tmp_path)
    assert any(cluster.change.significant for cluster in cb.analyze(fewer_readers, baseline=tmp_path).summary.clusters)

    monkeypatch.setitem(rule_versions.VERSIONS, "cleaning", 99)
    monkeypatch.setattr(vocabulary, "HUB", vocabulary.HUB + "|^hub$")
    assert cb.load(tmp_path).model.cleaning is None
    with pytest.warns(cb.ClickbraidWarning, match=r"other rules \(cleaning, word lists\)"):
        april = cb.analyze(fewer_readers, baseline=tmp_path)
    changes = [cluster.change for cluster in april.summary.clusters] + [april.summary.traffic.any_goal.change]
    assert {(change.comparable, change.significant) for change in changes} == {(False, False)}
    assert [cluster.name for cluster in april.summary.clusters] == [c.name for c in shop_result.summary.clusters]
    assert "Not comparable" in render_report(april.summary)
    assert "Nothing changed" not in render_report(april.summary)
    assert cb.analyze(fewer_readers, baseline=april).summary.baseline.changed_rules == []


@pytest.mark.filterwarnings("ignore:The baseline overlaps")
def test_a_rule_that_an_input_never_meets_does_not_matter(shop_result, monkeypatch):
    events = shop_result.views.filter(inferred=False).select("session", "time", "page")
    before = cb.analyze(events)
    monkeypatch.setitem(rule_versions.VERSIONS, "cleaning", 99)
    assert cb.analyze(events, baseline=before).summary.baseline.changed_rules == []
