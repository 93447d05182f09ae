"""From requests or events to people's sessions: screen each chunk, learn from a sample, apply to each partition."""

from clickbraid.sessions.find import Found, find_sessions
from clickbraid.sessions.health import check_health
from clickbraid.sessions.options import VisitOptions
from clickbraid.sessions.rules import VisitRules, learn_rules
from clickbraid.sessions.sample import sample_visitors
from clickbraid.sessions.screening import screen
from clickbraid.visitors import link_ids, needs_linking

__all__ = [
    "Found",
    "VisitOptions",
    "VisitRules",
    "check_health",
    "find_sessions",
    "learn_rules",
    "link_ids",
    "needs_linking",
    "sample_visitors",
    "screen",
]
