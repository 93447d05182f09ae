import pytest
from hypothesis import settings

import clickbraid as cb
from clickbraid.simulate import simulate_log

settings.register_profile("quick", max_examples=50, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shop_log(tmp_path_factory):
    log = tmp_path_factory.mktemp("shop") / "shop.log"
    simulate_log(log, 30_000)
    return log


@pytest.fixture(scope="session")
def shop_result(shop_log):
    return cb.analyze(shop_log, goals=["/checkout/thanks"])
