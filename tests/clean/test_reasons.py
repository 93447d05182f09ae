from pathlib import Path

from clickbraid.clean.reasons import REASON


def test_the_manual_explains_every_reason():
    manual = (Path(__file__).parents[2] / "docs/methods/sessions.md").read_text(encoding="utf-8")
    assert [reason for reason in REASON.categories if f"`{reason}`" not in manual] == []
