"""Which view each view was reached from."""

import numpy as np

from clickbraid.kernels.jit import lean_kernel

NO_REFERRER, OUTSIDE = -1, -2


def trace_moves(
    pages: np.ndarray, referrers: np.ndarray, strands: np.ndarray, inferred: np.ndarray, offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each view: the view that it was reached from, or -1; whether by Back; and the view that it stands for.

    A reload stands for the view that it reloads, and any other view for itself. A referrer is a page's code,
    `NO_REFERRER` or `OUTSIDE`.
    """
    moves = np.full(len(pages), -1, np.int32), np.zeros(len(pages), np.bool_), np.arange(len(pages), dtype=np.int32)
    # Neither is cleared between sessions: a view before the session's first counts as none.
    last_in_strand = np.full(int(strands.max()) + 1, -1, np.int32)
    last_of_page = np.full(int(max(pages.max(), referrers.max())) + 1, -1, np.int32)
    pages, referrers, strands = (np.require(codes, np.int32, ["C", "W"]) for codes in (pages, referrers, strands))
    _trace(pages, referrers, strands, inferred.copy(), offsets, last_in_strand, last_of_page, moves)
    return moves


@lean_kernel
def _trace(
    pages: np.ndarray,
    referrers: np.ndarray,
    strands: np.ndarray,
    inferred: np.ndarray,
    offsets: np.ndarray,
    last_in_strand: np.ndarray,
    last_of_page: np.ndarray,
    moves: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> None:
    origins, backs, shown = moves
    for session in range(len(offsets) - 1):
        first = offsets[session]
        for view in range(first, offsets[session + 1]):
            page, referrer, strand = pages[view], referrers[view], strands[view]
            before, same = last_in_strand[strand], last_of_page[page]
            if before < first:
                before = -1
            repeats = same >= first and strands[same] == strand and referrers[same] == referrer
            tells_nothing = (referrer == NO_REFERRER) | (referrer == page)
            if before >= 0 and pages[before] == page:
                shown[view] = before
            elif inferred[view] or tells_nothing or (before >= 0 and pages[before] == referrer):
                origins[view], backs[view] = before, inferred[view]
            elif repeats:  # A Back click that reached the server has the referrer of the page's first view.
                origins[view], backs[view] = before, True
            elif referrer >= 0 and last_of_page[referrer] >= first:
                origins[view] = last_of_page[referrer]
            last_in_strand[strand] = shown[view]
            if not inferred[view]:
                last_of_page[page] = shown[view]
