"""How much evidence it takes to split a session, set from the site's own sessions and from mixtures of them."""

import numpy as np

from clickbraid.records import Record

LONGEST_EXAMPLE = 40  # Training sees no longer session. Past it, evidence piles up by chance with every view.
LEAST_PER_VIEW = 0.05
NATURAL_SHARE = 0.05  # On any site, about this share of ordinary sessions can't be told from mixtures.


class Calibration(Record, frozen=True):
    """Evidence is the log-odds of a mixture against an ordinary session, were both equally common."""

    threshold: float = np.inf
    per_view: float = 0.0
    interleaved_share: float = NATURAL_SHARE

    def needed(self, lengths: np.ndarray) -> np.ndarray:
        """The evidence above which sessions of these lengths are split."""
        return np.asarray(self.threshold + self.per_view * lengths * (lengths > LONGEST_EXAMPLE))

    @property
    def prior(self) -> float:
        """The log-odds that a session of this site is interleaved."""
        return float(np.log(self.interleaved_share / (1 - self.interleaved_share)))


def probability(log_odds: np.ndarray) -> np.ndarray:
    """The logistic function."""
    return np.asarray(np.exp(-np.logaddexp(0, -log_odds)))


def calibrate(own: np.ndarray, lengths: np.ndarray, mixed: np.ndarray, false_splits: float) -> Calibration:
    """Allow `false_splits` of the ordinary sessions among `own`, the evidence for sessions of these `lengths`."""
    short = lengths <= LONGEST_EXAMPLE
    ranked = np.sort(own[short])[::-1]
    share = _interleaved_share(ranked, mixed)
    surely_interleaved = max(share - NATURAL_SHARE, 0)
    found = 1 - np.searchsorted(np.sort(mixed), ranked) / len(mixed)
    wrongly_split = np.arange(1, len(ranked) + 1) / len(ranked) - surely_interleaved * found
    threshold = max(ranked[np.argmax(wrongly_split >= false_splits * (1 - surely_interleaved))], 0.0)
    slopes = (own[~short] - threshold) / lengths[~short]
    per_view = np.quantile(slopes, 1 - false_splits, method="higher") if len(slopes) else 0
    return Calibration(float(threshold), float(max(per_view, LEAST_PER_VIEW)), max(share, NATURAL_SHARE))


def _interleaved_share(own: np.ndarray, mixed: np.ndarray) -> float:
    """The share of `own` that are mixtures.

    As the bar rises, the share of own sessions above it, over the share of mixtures above it, falls to that figure.
    It is extrapolated from the bars that a half and a quarter of mixtures pass.
    """
    half, quarter = (np.mean(own > np.quantile(mixed, 1 - passing)) / passing for passing in (0.5, 0.25))
    tells_them_apart = half < 0.5
    return float(min(2 * quarter - half, half)) if tells_them_apart else 0.0
