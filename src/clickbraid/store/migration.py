"""From format version 1 to version 2. The views and sessions stay as they are, and there are no failures."""

from typing import Any

from clickbraid.store.format import RECORD_NAME

# Version 1 named a record only where a field could hold several. The others are known by the field that holds them.
RECORD_IN_FIELD = {
    **{name: name for name in ("groups", "separator", "calibration", "paths", "graph", "home_links", "traits")},
    **{name: name for name in ("clusters", "kinds", "landings", "states", "profiles")},
    "page_reach": "reach",
    "group_reach": "reach",
    "exemplars": "sequences",
    "references": "sequences",
}
RECORDS_IN_LIST = {"layers": "layer", "clusters": "profile", "steps": "step", "marks": "mark"}
ADDED_FIELDS: dict[str, dict[str, Any]] = {"kinds": {"parents": []}}
RULE_VERSIONS = {"log": ("log formats", "cleaning"), "events": ("event tables",)}


def from_version_1(summary: dict[str, Any], model: dict[str, Any]) -> tuple[dict[str, Any], dict[Any, Any]]:
    """The summary and the model's tree as version 2 has them.

    What was learned for cleaning and masking is left behind, since new input always gets today's rules.
    """
    versions = dict.fromkeys([*RULE_VERSIONS[summary["kind"]], "pages", "tab features"], "1")
    finder, rules = model["finder"], model["finder"]["rules"]
    site = {name: finder[name] for name in ("links", "separator", "paths")} | model["kinds"]
    site = _named("site", site | {"groups": rules["groups"], "timeout": rules["timeout"]})
    site |= {"options": model["options"], "rule_versions": versions, "cleaning": None}
    zone = summary["settings"].get("timezone", "UTC")
    return summary | {"format_version": 2, "rule_versions": versions, "timezone": zone}, site


def _named(name: str, fields: dict[str, Any]) -> dict[Any, Any]:
    record: dict[Any, Any] = {RECORD_NAME: name, **ADDED_FIELDS.get(name, {})}
    for field, value in fields.items():
        if isinstance(value, dict) and field != "labels":
            value = _named(RECORD_IN_FIELD.get(field) or value["type"], value)
        elif isinstance(value, list) and field in RECORDS_IN_LIST:
            value = [_named(RECORDS_IN_LIST[field], item) if isinstance(item, dict) else item for item in value]
        record[field] = value
    return record
