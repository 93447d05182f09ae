"""What a run found. A `Summary` is summary.json, and all that the report draws.

Shares and rates are fractions, durations are seconds, and dates and times are ISO 8601 text in UTC.
"""

from clickbraid.summary.records.change import Change, Comparison, StepChange
from clickbraid.summary.records.overview import Breakdown, Count, Funnel, FunnelStep, PageMoves, Segment
from clickbraid.summary.records.summary import (
    ANY_GOAL,
    CONVERTED,
    ELSEWHERE,
    LEFT,
    OTHER,
    Cluster,
    Example,
    ExampleView,
    Flow,
    GoalRate,
    Group,
    Mark,
    RunFacts,
    SideStep,
    Spread,
    Stage,
    Step,
    Subcluster,
    Summary,
    Traffic,
)

__all__ = [
    "ANY_GOAL",
    "CONVERTED",
    "ELSEWHERE",
    "LEFT",
    "OTHER",
    "Breakdown",
    "Change",
    "Cluster",
    "Comparison",
    "Count",
    "Example",
    "ExampleView",
    "Flow",
    "Funnel",
    "FunnelStep",
    "GoalRate",
    "Group",
    "Mark",
    "PageMoves",
    "RunFacts",
    "Segment",
    "SideStep",
    "Spread",
    "Stage",
    "Step",
    "StepChange",
    "Subcluster",
    "Summary",
    "Traffic",
]
