import pandas as pd
import pytest

from layermatch.report import charts

REGIONS = list("abcdefghijkl")


@pytest.mark.parametrize(("second", "upper"), [(REGIONS, [""] * 12), (REGIONS[::-1], REGIONS)])
def test_stacked_panels_share_labels_only_if_their_bars_are_in_one_order(second, upper):
    table = pd.DataFrame({"task": ["x"] * 12 + ["y"] * 12, "region": REGIONS + second, "r": 1.0})
    axes = charts.bars(table, "region", "r", "r").axes
    assert [[label.get_text() for label in ax.get_xticklabels()] for ax in axes] == [upper, second]
