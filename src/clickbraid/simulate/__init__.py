"""Made-up traffic whose truth is known, for demos, tests and benchmarks."""

from clickbraid.simulate.log import simulate_log
from clickbraid.simulate.visits import simulate_views

__all__ = ["simulate_log", "simulate_views"]
