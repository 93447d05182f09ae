import pytest
from hypothesis import given
from hypothesis import strategies as st

from clickbraid.errors import OptionError
from clickbraid.explore.address import Address, Filter

TEXTS = st.text(min_size=1, max_size=12)
FILTERS = st.lists(
    st.builds(
        Filter,
        st.sampled_from(["source", "my column", "class"]),
        st.lists(TEXTS, min_size=1, max_size=3, unique=True).map(tuple),
    )
    | st.builds(Filter, st.sampled_from(["path", "since"]), st.tuples(TEXTS)),
    max_size=4,
    unique=True,
).map(tuple)


@given(FILTERS, FILTERS, st.lists(TEXTS, max_size=3))
def test_an_address_holds_its_whole_state(filters, against, steps):
    address = Address("t", "funnel", filters, against).set(step=steps)
    assert Address.parse("t", "funnel", str(address).partition("?")[2]) == address


def test_a_value_that_is_added_joins_its_dimension():
    address = Address.parse("t", "", "where=device=mobile&since=7d&add=device=tablet&add=source=search&path=")
    assert address.filters == (("device", ("mobile", "tablet")), ("since", ("7d",)), ("source", ("search",)))


def test_a_period_takes_the_place_of_a_wider_one():
    week = Address("t").narrowed({"since": "2026-03-02T00:00:00-05:00", "until": "2026-03-09T00:00:00-04:00"})
    assert week.filters == (("since", ("2026-03-02",)), ("until", ("2026-03-08",)))
    hour = week.narrowed({"since": "2026-03-08T09:00:00-04:00", "until": "2026-03-08T10:00:00-04:00"})
    assert [one.values[0][11:13] for one in hour.filters] == ["09", "10"]
    assert set(hour.narrowed({"since": "2026-03-01"}).filters) == set(hour.filters)


@pytest.mark.parametrize(
    "query", ["where=device", "or=a", "path=/&or=/a", "where=since=7d", "colour=red", "path=" + "a" * 20_000]
)
def test_a_malformed_address_is_refused(query):
    with pytest.raises(OptionError):
        Address.parse("t", "", query)
