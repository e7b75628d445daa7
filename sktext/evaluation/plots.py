"""Displays in scikit-learn's style. They require the extra ``plot``."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..rankers.results import Explanation
from ..utils.display import truncate_text
from ..utils.validation import check_integer, import_extra
from .comparison import Comparison

_LITERAL_TEXT = {"parse_math": False, "usetex": False}


class _BaseDisplay:
    """After `plot`, ``ax_`` and ``figure_`` are the Matplotlib axes and figure."""

    plot: Callable[..., Self]

    def _prepare_axes(self, ax: Any, n_rows: int) -> Any:
        if ax is None:
            pyplot = import_extra("matplotlib.pyplot", "plot")
            size = (6.4, min(max(1.4 + 0.38 * n_rows, 2.4), 20))
            _, ax = pyplot.subplots(figsize=size, layout="constrained")
        self.ax_, self.figure_ = ax, ax.figure
        return ax

    def _set_fonts(self) -> Self:
        from .fonts import CJKFallback  # imports Matplotlib, which is optional

        self.ax_.add_artist(CJKFallback()).set_fonts()
        return self


class GridSearchDisplay(_BaseDisplay):
    """A heat map of the scores of a search over two parameters, with the best cell outlined.

    Parameters
    ----------
    scores : ndarray of shape (len(y_values), len(x_values))
    x_name, y_name : str
    x_values, y_values : list
    """

    def __init__(
        self, scores: np.ndarray, *, x_name: str, x_values: list, y_name: str, y_values: list
    ) -> None:
        self.scores = scores
        self.x_name, self.x_values = x_name, x_values
        self.y_name, self.y_values = y_name, y_values

    @classmethod
    def from_search(
        cls,
        search: Any,
        x: str | None = None,
        y: str | None = None,
        *,
        metric: str = "score",
        ax: Any = None,
    ) -> Self:
        """Plot a fitted search. If more parameters vary, a cell shows its best score.

        Parameters
        ----------
        search : GridSearchCV or RandomizedSearchCV
        x, y : str, default=None
            Parameter names, which are optional if exactly two parameters vary.
        metric : str, default="score"
            The name of the scorer, if the search has several.
        ax : matplotlib.axes.Axes, default=None

        Returns
        -------
        display : GridSearchDisplay
        """
        check_is_fitted(search, "cv_results_")
        results = search.cv_results_
        values: dict[str, dict[str, Any]] = {}
        for candidate in results["params"]:
            for name, value in candidate.items():
                values.setdefault(name, {})[repr(value)] = value
        varied_names = [name for name in values if len(values[name]) > 1 and name not in (x, y)]
        if len(varied_names) == (x, y).count(None):
            x, y = x or varied_names.pop(), y or varied_names.pop()
        if x is None or y is None or x == y or not {x, y} <= values.keys():
            raise ValueError(f"x and y must be two of the parameters {list(values)}; got {x, y}.")
        if f"mean_test_{metric}" not in results:
            names = [key.removeprefix("mean_test_") for key in results if "mean_test_" in key]
            raise ValueError(f"metric must be one of {names}; got {metric!r}.")
        columns, rows = list(values[x]), list(values[y])
        scores = np.full((len(rows), len(columns)), np.nan)
        for candidate, score in zip(results["params"], results[f"mean_test_{metric}"], strict=True):
            if x in candidate and y in candidate:
                cell = rows.index(repr(candidate[y])), columns.index(repr(candidate[x]))
                scores[cell] = np.fmax(scores[cell], score)
        x_values, y_values = list(values[x].values()), list(values[y].values())
        return cls(scores, x_name=x, x_values=x_values, y_name=y, y_values=y_values).plot(ax)

    def plot(self, ax: Any = None, *, cmap: str = "viridis") -> Self:
        """Draw on `ax`, or on a new figure, with the colormap `cmap`, and return the display."""
        ax = self._prepare_axes(ax, 2 * len(self.y_values) - 2)
        self.im_ = image = ax.imshow(self.scores, cmap=cmap, origin="lower", aspect="auto")
        self.figure_.colorbar(image, ax=ax, label="Mean test score")
        for (row, column), score in np.ndenumerate(self.scores):
            if np.isfinite(score) and len(self.x_values) <= 12:
                is_light = np.dot(image.to_rgba(score)[:3], (0.3, 0.6, 0.1)) > 0.5
                color = "black" if is_light else "white"
                ax.text(column, row, f"{score:.3f}", ha="center", va="center", color=color, size=8)
        row, column = np.unravel_index(np.nanargmax(self.scores), self.scores.shape)
        corners = np.array([[-1, 1, 1, -1, -1], [-1, -1, 1, 1, -1]]) / 2 + [[column], [row]]
        ax.plot(*corners, color="red", scalex=False, scaley=False, clip_on=False)
        _set_tick_labels(ax.xaxis, self.x_values)
        _set_tick_labels(ax.yaxis, self.y_values)
        ax.set_xlabel(self.x_name.rpartition("__")[2], **_LITERAL_TEXT)
        ax.set_ylabel(self.y_name.rpartition("__")[2], **_LITERAL_TEXT)
        return self._set_fonts()


class ComparisonDisplay(_BaseDisplay):
    """The mean scores of `compare`, with their intervals and p-values against the first."""

    def __init__(self, comparison: Comparison) -> None:
        self.comparison = comparison

    @classmethod
    def from_comparison(cls, comparison: Comparison, *, ax: Any = None) -> Self:
        """Plot the result of `compare`.

        Parameters
        ----------
        comparison : Comparison
        ax : matplotlib.axes.Axes, default=None

        Returns
        -------
        display : ComparisonDisplay
        """
        return cls(comparison).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or on a new figure, and return the display."""
        result = self.comparison
        ax, rows = self._prepare_axes(ax, len(result.names)), np.arange(len(result.names))
        ax.axvline(result.mean[0], color="0.7", linestyle="--", linewidth=1)
        self.errorbar_ = ax.errorbar(
            result.mean, rows, xerr=result.high - result.mean, fmt="o", capsize=3
        )
        _set_tick_labels(ax.yaxis, result.names)
        p_value_labels = ["p < 0.001" if p < 0.001 else f"p = {p:.3f}" for p in result.p_value[1:]]
        right = ax.secondary_yaxis("right")
        _set_tick_labels(right.yaxis, ["baseline", *p_value_labels])
        ax.set_ylim(len(rows) - 0.5, -0.5)
        ax.set_xlabel(f"Mean score, with its {result.confidence:.0%} interval")
        return self._set_fonts()


class _BaseExplanationDisplay(_BaseDisplay):
    def __init__(self, explanation: Explanation, *, max_rows: int = 20) -> None:
        self.explanation = explanation
        self.max_rows = check_integer("max_rows", max_rows, 1)

    @classmethod
    def from_explanation(
        cls, explanation: Explanation, *, max_rows: int = 20, ax: Any = None
    ) -> Self:
        """Plot the result of a ranker's ``explain``.

        Parameters
        ----------
        explanation : Explanation
        max_rows : int, default=20
        ax : matplotlib.axes.Axes, default=None

        Returns
        -------
        display : ExplanationDisplay or FlowDisplay
        """
        return cls(explanation, max_rows=max_rows).plot(ax)

    @classmethod
    def from_estimator(
        cls, ranker: Any, query: Any, index: int, *, max_rows: int = 20, ax: Any = None
    ) -> Self:
        """Plot ``ranker.explain(query, index)``, as `from_explanation` does."""
        return cls.from_explanation(ranker.explain(query, index), max_rows=max_rows, ax=ax)

    def _set_title(self, n_rows: int) -> None:
        explanation = self.explanation
        title = f"{explanation.measure.capitalize()} {explanation.total:.3f}"
        if n_rows < len(explanation):
            title += f" (largest {n_rows} of {len(explanation)} rows)"
        self.ax_.set_title(title)


class ExplanationDisplay(_BaseExplanationDisplay):
    """A bar chart of the `max_rows` largest contributions to a document's score."""

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or on a new figure, and return the display."""
        labels = next(iter(self.explanation.columns.values()))[: self.max_rows]
        ax = self._prepare_axes(ax, len(labels))
        self.bars_ = ax.barh(np.arange(len(labels)), self.explanation.contribution[: len(labels)])
        ax.bar_label(self.bars_, fmt="%.2f", padding=3)
        _set_tick_labels(ax.yaxis, labels)
        ax.margins(x=0.18)
        ax.invert_yaxis()
        ax.set_xlabel("Contribution")
        self._set_title(len(labels))
        return self._set_fonts()


class FlowDisplay(_BaseExplanationDisplay):
    """The `max_rows` largest flows of a Word Mover's Distance. Width is mass; color is cost."""

    def plot(self, ax: Any = None, *, cmap: str = "viridis") -> Self:
        """Draw on `ax`, or on a new figure, with the colormap `cmap`, and return the display."""
        flows = self.explanation
        if "mass" not in flows.columns:
            raise ValueError(
                "FlowDisplay requires an explanation from WMDSimilarity. Use ExplanationDisplay."
            )
        rows = np.argsort(-flows.mass, kind="stable")[: self.max_rows]
        sources, targets = (
            flows.query_word[rows].tolist(),
            flows.document_word[rows].tolist(),
        )
        left, right = _minimize_crossings(sources, targets)
        ax = self._prepare_axes(ax, max(len(left), len(right)))
        x = np.linspace(0, 1, 30)
        curves = [
            np.column_stack((x, left[s] + (right[t] - left[s]) * (3 - 2 * x) * x**2))
            for s, t in zip(sources, targets, strict=True)
        ]
        widths = 0.5 + 9 * flows.mass[rows] / flows.mass.max(initial=1e-12)
        self.lines_ = import_extra("matplotlib.collections", "plot").LineCollection(
            curves, array=flows.cost[rows], linewidths=widths, cmap=cmap, alpha=0.85
        )
        self.lines_.set_clim(0, flows.cost[rows].max(initial=1e-3))
        ax.add_collection(self.lines_)
        ax.set(xlim=(0, 1), ylim=(1, 0), frame_on=False)
        ax.set_xticks([0, 1], ["Query", "Document"])
        _set_tick_labels(ax.yaxis, list(left), list(left.values()))
        right_axis = ax.secondary_yaxis("right")
        right_axis.spines["right"].set_visible(False)
        _set_tick_labels(right_axis.yaxis, list(right), list(right.values()))
        self.figure_.colorbar(self.lines_, ax=ax, label="Cost")
        self._set_title(len(rows))
        return self._set_fonts()


def _minimize_crossings(
    sources: list[str], targets: list[str]
) -> tuple[dict[str, float], dict[str, float]]:
    """Return the height of each word on the left and the right, by the barycenter heuristic."""

    def space_evenly(words: Sequence[str]) -> dict[str, float]:
        return {word: (i + 0.5) / len(words) for i, word in enumerate(words)}

    def sort_words(
        words: list[str], linked_words: list[str], heights: dict[str, float]
    ) -> dict[str, float]:
        linked_heights: dict[str, list[float]] = {}
        for word, linked_word in zip(words, linked_words, strict=True):
            linked_heights.setdefault(word, []).append(heights[linked_word])
        return space_evenly(sorted(linked_heights, key=lambda word: np.mean(linked_heights[word])))

    left = space_evenly(list(dict.fromkeys(sources)))
    for _ in range(4):
        right = sort_words(targets, sources, left)
        left = sort_words(sources, targets, right)
    return left, right


def _set_tick_labels(axis: Any, values: Any, positions: Any = None) -> None:
    labels = [f"{x:g}" if isinstance(x, float) else truncate_text(x, 32) for x in values]
    axis.set_ticks(positions or range(len(labels)), labels, **_LITERAL_TEXT)
