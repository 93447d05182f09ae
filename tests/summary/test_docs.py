import re
from pathlib import Path

from clickbraid.records import Record
from clickbraid.summary import records
from tests.summary.builders import shop_run


def test_the_manual_names_every_field_and_column():
    manual = Path(__file__).parents[2] / "docs" / "outputs.md"
    parts = [kind for kind in vars(records).values() if isinstance(kind, type) and issubclass(kind, Record)]
    fields = {field for kind in parts if kind is not records.RunFacts for field in kind.__struct_fields__}
    assert fields | set(shop_run().sessions.columns) <= set(re.findall(r"`(\w+)`", manual.read_text("utf-8")))
