"""The peers from PyPI, in an environment of their own that is made on first use."""

import subprocess
import sys
import venv
from pathlib import Path

HOME = Path(__file__).with_name(".peers")
PACKAGES = ["sequenzo==0.1.42", "pyopal==0.7.3", "retentioneering==5.2.4"]
NO_TRACKING = {"RETENTIONEERING_NO_TRACK": "1"}


def peer_python() -> Path:
    """The interpreter that has the peers."""
    python, installed = HOME / "bin" / "python", HOME / "installed.txt"
    if not installed.exists() or installed.read_text().split() != PACKAGES:
        print(f"Installing {', '.join(PACKAGES)} in {HOME}", file=sys.stderr)
        venv.create(HOME, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *PACKAGES], check=True)
        installed.write_text("\n".join(PACKAGES))
    return python
