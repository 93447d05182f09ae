"""The main line through a session's moves."""

import numpy as np

from clickbraid.kernels.jit import kernel


@kernel
def main_lines(origins: np.ndarray, shown: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Whether each view is on the way from its session's first view to the last one that this led to.

    `origins` and `shown` are as `trace_moves` gives them.
    """
    led_to, on_line = np.zeros(len(origins), np.bool_), np.zeros(len(origins), np.bool_)
    for session in range(len(offsets) - 1):
        last = offsets[session]
        led_to[last] = True
        for view in range(last + 1, offsets[session + 1]):
            if led_to[shown[view]] or (origins[view] >= 0 and led_to[origins[view]]):
                led_to[view], last = True, shown[view]
        while last >= 0:
            on_line[last], last = True, origins[last]
    return on_line
