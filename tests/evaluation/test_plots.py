import io
import warnings

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib.font_manager import fontManager
from matplotlib.text import Text
from sklearn.model_selection import GridSearchCV

from sktext import Analyzer, BM25Ranker, Corpus, WMDSimilarity
from sktext.evaluation import (
    ComparisonDisplay,
    ExplanationDisplay,
    FlowDisplay,
    GridSearchDisplay,
    Retrieval,
    compare,
    fonts,
)
from tests.evaluation.samples import make_token_rows

matplotlib.use("Agg")
ROWS = make_token_rows(30, 0, min_length=5)
RETRIEVAL = Retrieval(BM25Ranker(), Corpus(ROWS))
QUERIES, RELEVANCE = [row[:2] for row in ROWS], [{i: 1} for i in range(30)]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def render_tick_labels(display):
    display.figure_.savefig(io.BytesIO())
    return [label.get_text() for label in display.ax_.get_yticklabels()]


def test_heat_map_maximizes_over_other_parameters():
    grid = {"ranker__b": [0, 1], "ranker__k1": [0.1, 1, 3], "ranker__k3": [0, None]}
    search = GridSearchCV(RETRIEVAL, grid, cv=2).fit(QUERIES, RELEVANCE)
    display = GridSearchDisplay.from_search(search, x="ranker__k1", y="ranker__b")
    expected = search.cv_results_["mean_test_score"].reshape(2, 3, 2).max(axis=2)
    np.testing.assert_array_equal(display.im_.get_array(), expected)
    assert render_tick_labels(display) == ["0", "1"]
    with pytest.raises(ValueError, match="two of the parameters"):
        GridSearchDisplay.from_search(search)


def test_comparison_display_disables_mathtext():
    names = [r"$\notacommand$", "_b"]
    result = compare(dict.fromkeys(names, RETRIEVAL), QUERIES, RELEVANCE)
    display = ComparisonDisplay.from_comparison(result)
    assert render_tick_labels(display) == names
    np.testing.assert_array_equal(display.errorbar_.lines[0].get_xdata(), result.mean)


def test_explanation_display_plots_contributions():
    ranker = BM25Ranker(analyzer=Analyzer(tokenizer=str.split)).fit(["$^$ b b", "b"])
    display = ExplanationDisplay.from_estimator(ranker, "$^$ b", 0)
    assert render_tick_labels(display) == ["$^$", "b"]
    assert sum(bar.get_width() for bar in display.bars_) == pytest.approx(
        ranker.search("$^$ b").scores[0]
    )
    assert render_tick_labels(ExplanationDisplay.from_estimator(ranker, "unknown", 0)) == []


def test_flow_display_plots_costs():
    ranker = WMDSimilarity().fit(["cats chase mice", "dogs bark"])
    explanation = ranker.explain("cats bark", 0)
    display = FlowDisplay.from_explanation(explanation)
    assert sorted(display.lines_.get_array()) == sorted(explanation.cost)
    assert sorted(render_tick_labels(display)) == ["bark", "cats"]
    empty = FlowDisplay.from_estimator(ranker, "", 0)
    assert not any(render_tick_labels(empty))
    assert empty.ax_.get_title() == "Distance inf"


@pytest.fixture
def bundled_fonts(monkeypatch):
    """Hide the fonts of the system."""
    directory = matplotlib.get_data_path()
    bundled = [font for font in fontManager.ttflist if font.fname.startswith(directory)]
    monkeypatch.setattr(fontManager, "ttflist", bundled)


def write_font(path, family, characters):
    names = {ord(character): f"uni{ord(character):X}" for character in characters}
    glyphs = [".notdef", *names.values()]
    builder = FontBuilder(1000)
    builder.setupGlyphOrder(glyphs)
    builder.setupCharacterMap(names)
    builder.setupGlyf({name: TTGlyphPen(None).glyph() for name in glyphs})
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": family, "styleName": "Regular"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(path)


@pytest.mark.filterwarnings("error::UserWarning")  # Matplotlib warns of each missing glyph.
@pytest.mark.parametrize("layout", [None, "constrained", "tight"])
def test_installed_cjk_font_applies_to_all_text(bundled_fonts, tmp_path, layout):
    write_font(tmp_path / "chinese.ttf", "Chinese Family", "这猫狗")
    write_font(tmp_path / "korean.ttf", "Korean Family", "한")
    for path in tmp_path.iterdir():
        fontManager.addfont(path)
    figure, ax = plt.subplots(layout=layout)
    display = FlowDisplay.from_estimator(WMDSimilarity().fit(["猫 狗", "狗"]), "猫", 0, ax=ax)
    ax.set(title="狗", xlabel="한")
    ax.legend([display.lines_], ["狗"])
    ax.annotate("狗", (0.5, 0.5))
    figure.suptitle("狗")
    display.lines_.colorbar.set_label("狗")
    assert render_tick_labels(display) == ["猫"]
    texts = [text for text in figure.findobj(Text) if not text.get_text().isascii()]
    assert len(texts) >= 9
    assert all(text.get_fontfamily()[-2:] == ["Chinese Family", "Korean Family"] for text in texts)
    assert "Chinese Family" not in matplotlib.rcParams["font.family"]


def test_missing_cjk_font_warns_once(bundled_fonts):
    fonts._warn_missing_font.cache_clear()
    ranker = BM25Ranker().fit(["猫 狗 cat"])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        render_tick_labels(ExplanationDisplay.from_estimator(ranker, "cat", 0))
        assert not caught
        for query in "猫狗":
            render_tick_labels(ExplanationDisplay.from_estimator(ranker, query, 0))
    assert ["Install Noto Sans CJK" in str(warning.message) for warning in caught] == [True]
