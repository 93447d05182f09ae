import numpy as np

from clickbraid.engine.answers import with_answers
from clickbraid.tables.memory import Memory, within_budget


def test_what_does_not_fit_is_made_again():
    memory, made = Memory(1000), []

    def make(name):
        made.append(name)
        return np.zeros(600, np.uint8)

    for name in "abab":
        memory.remember(name, lambda name=name: make(name))
    assert made == ["a", "b", "b"]


def test_a_small_budget_changes_no_answer(shop_result):
    expected = shop_result.where(device="mobile").summary
    with within_budget(200_000):
        again = type(shop_result)(with_answers(shop_result._whole))
        assert again.summary == shop_result.summary
        assert again.where(device="mobile").summary == expected
        assert len(again._selection.index.batches) > 5
