"""What changed between two periods."""

from collections.abc import Iterator

from clickbraid.findings.sentences import capitalised, counted, listed, percent, visits_with
from clickbraid.summary.change.comparison import ARRIVAL, LEAST_ODDS_RATIO
from clickbraid.summary.records import ANY_GOAL, Summary
from clickbraid.summary.records.change import Comparison, Shift
from clickbraid.summary.records.findings import Finding

SAME_LENGTH = 0.05  # Periods whose lengths differ by less than this share are not told apart.
# What is worth a mention as part of another shift, in this order.
ALSO_TOLD, MOST_ALSO = ("goal", "device", "entry", "source", "leaving", "exit"), 3


def change_findings(comparison: Comparison, summary: Summary) -> Iterator[Finding]:
    if not (comparison.before and comparison.after) or comparison.changed_rules:
        return
    yield from _volume(comparison)
    new = {str(cluster.id) for cluster in summary.clusters if cluster.new}
    for place, shift in enumerate(comparison.shifts):
        is_new = shift.measure == "cluster" and shift.selection["cluster"] in new
        if (shift.notable or is_new) and shift.follows is None:
            yield _shift(shift, [one for one in comparison.shifts if one.follows == place], comparison, summary, is_new)


def _volume(comparison: Comparison) -> Iterator[Finding]:
    volume, before, after = comparison.volume, comparison.before, comparison.after
    if not (volume and volume.significant and before and after and before.days and after.days):
        return
    if max(volume.before, volume.after) < LEAST_ODDS_RATIO * min(volume.before, volume.after):
        return
    verb = "rose" if volume.after > volume.before else "fell"
    ratio = volume.after / volume.before if volume.before else 0
    by = f" {ratio:.1f}-fold" if ratio >= 2 else f" by {percent(abs(ratio - 1))}" if volume.before else ""
    text = f"Visits {verb}{by}, from {before.sessions:,} to {after.sessions:,}."
    if not volume.before or abs(ratio * before.sessions - after.sessions) > SAME_LENGTH * after.sessions:
        text = (
            f"Visits {verb}{by}, from {_daily(volume.before)} to {_daily(volume.after)} a day, weekday for "
            f"weekday. There were {before.sessions:,} in {length(before.days)}, "
            f"and now {after.sessions:,} in {length(after.days)}."
        )
    yield Finding(
        "change", text, comparison.selection, after.sessions, round(abs(volume.after - volume.before) * after.days)
    )


def _daily(visits: float) -> str:
    return f"{visits:,.0f}" if visits >= 10 else f"{visits:.1f}"


def length(days: float) -> str:
    return counted(days, "day") if days >= 2 else counted(24 * days, "hour")


def subject(shift: Shift, summary: Summary) -> str:
    """The visits that a shift counts."""
    if shift.measure not in ("goal", "leaving"):
        return (
            "visits of no known kind"
            if shift.selection.get("cluster") == "-1"
            else visits_with(shift.measure, shift.name)
        )
    visits = "visits" if shift.cluster is None else visits_with("cluster", summary.clusters[shift.cluster].name)
    if shift.measure == "leaving":
        return f"{visits} that stop at {shift.name}"
    return f"{visits} that reach {'a goal' if shift.name == ANY_GOAL else shift.name}"


def _shift(shift: Shift, parts: list[Shift], comparison: Comparison, summary: Summary, is_new: bool) -> Finding:
    change, (then, now) = shift.change, shift.change.counts or (0, 0)
    before, after = shift.discounted or (change.before, change.after)
    among = "those that get there" if shift.measure == "leaving" else "all" if shift.cluster is None else "that kind"
    verb = "rose" if after > before else "fell"
    shares = f"{verb} from {percent(before)} to {percent(after)} of {among}"
    text = f"{capitalised(subject(shift, summary))} {shares} ({then:,} then, {now:,} now)."
    if shift.discounted:
        text = (
            f"{capitalised(subject(shift, summary))} {shares}, with frequent visitors weighted down. "
            f"Counting every visit, there were {then:,} ({percent(change.before)}), "
            f"and now {now:,} ({percent(change.after)})."
        )
    if is_new:
        text = (
            f"There is a new kind of visit, “{shift.name}”: {now:,} ({percent(change.after)}), against {then:,} before."
        )
    also = _also_told(shift, parts)
    if also:
        went = (
            f"{subject(one, summary)} from {percent(one.change.before)} to {percent(one.change.after)}" for one in also
        )
        text += f" With that went {listed(list(went))}."
    assert comparison.after
    size = (
        now / change.after
        if change.after
        else then / change.before
        if shift.cluster is not None and then
        else comparison.after.sessions
    )
    names = tuple(one.name for one in (shift, *also) if one.name)
    unit = "goals" if shift.measure == "goal" else "visits"
    return Finding("change", text, shift.selection, now, round(abs(after - before) * size), unit, names)  # type: ignore[arg-type]


def _also_told(shift: Shift, parts: list[Shift]) -> list[Shift]:
    """The largest part of each measure, a gain before a loss. Where visits end is told only beside a goal."""
    parts = sorted(
        parts, key=lambda one: (one.change.after < one.change.before, -abs(one.change.after - one.change.before))
    )
    of_arrival = shift.measure in ARRIVAL
    wanted = [name for name in ALSO_TOLD if name != shift.measure and (name in ("leaving", "exit")) != of_arrival]
    fitting = [one for one in parts if not one.discounted and (one.cluster is None or one.measure == "leaving")]
    found = [next((one for one in fitting if one.measure == name), None) for name in wanted]
    return list(filter(None, found))[: MOST_ALSO if of_arrival else shift.measure == "goal"]
