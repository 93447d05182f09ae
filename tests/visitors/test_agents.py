import polars as pl

from clickbraid.visitors import devices, software
from tests.sessions.builders import FIREFOX, IPHONE

ANDROID = "Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/141.0.0.0 Safari/537.36"


def test_devices():
    agents = [FIREFOX, IPHONE, IPHONE.replace("iPhone;", "iPad;"), ANDROID, ANDROID + " Mobile", "Shop/2", None]
    assert devices(pl.Series(agents)).to_list() == ["desktop", "mobile", "tablet", "tablet", "mobile", *["unknown"] * 2]


def test_software_is_the_browser_and_the_system():
    agents = [FIREFOX, FIREFOX + " Toolbar/2", FIREFOX.replace("X11; Linux x86_64", "Windows NT 10.0"), IPHONE, None]
    names = software(pl.Series(agents))
    assert names[0] == names[1]
    assert names.n_unique() == 4
