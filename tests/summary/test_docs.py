import importlib
import pkgutil
import re
from pathlib import Path

from clickbraid.records import Record
from clickbraid.summary import records
from tests.summary.builders import shop_run

PAGES_ON_OUTPUTS = ("outputs", "findings", "history")


def test_the_manual_names_every_field_and_column():
    pages = [page for page in (Path(__file__).parents[2] / "docs").iterdir() if page.stem in PAGES_ON_OUTPUTS]
    named = {name for page in pages for name in re.findall(r"`(\w+)`", page.read_text("utf-8"))}
    modules = [importlib.import_module(f"{records.__name__}.{m.name}") for m in pkgutil.iter_modules(records.__path__)]
    parts = [kind for module in modules for kind in vars(module).values() if isinstance(kind, type)]
    parts = [kind for kind in parts if issubclass(kind, Record) and kind is not records.RunFacts]
    assert {field for kind in parts for field in kind.__struct_fields__} | set(shop_run().sessions.columns) <= named
