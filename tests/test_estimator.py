import polars as pl
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.utils.validation import check_is_fitted

import clickbraid as cb


def test_estimators_work_in_a_scikit_learn_pipeline():
    views = pl.DataFrame({"session": [1, 1, 2, 2, 3, 3], "page": ["/a", "/b", "/a", "/b", "/x", "/y"]})
    pipeline = make_pipeline(cb.Separator(method="referrers"), cb.Clusterer(2, method="wscbis"))
    with pytest.raises(NotFittedError):
        check_is_fitted(pipeline[0])
    assert pipeline.fit(views).predict(views)["cluster"].to_list() == [0, 0, 1]
