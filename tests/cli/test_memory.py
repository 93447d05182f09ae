import subprocess
import sys

import pytest

PROGRAM = """
import os, time, numpy
from clickbraid import machine
from clickbraid.cli.memory import explaining_lack_of_memory
with explaining_lack_of_memory():
    {}
"""


@pytest.mark.parametrize(
    ("code", "status", "words"),
    [
        ("numpy.empty(2**60, numpy.uint8)", 1, "Error: Memory ran out. Give a lower --memory"),
        ("os.abort()", 1, "most likely because memory ran out"),
        ("machine.machine_memory = lambda: 2**20; time.sleep(1)", 0, "Warning: Memory is nearly used up"),
    ],
)
def test_running_out_of_memory_gets_one_line(code, status, words):
    ran = subprocess.run([sys.executable, "-c", PROGRAM.format(code)], capture_output=True, text=True)
    assert (ran.returncode, words in ran.stderr, ran.stderr.count("\n")) == (status, True, 1)
