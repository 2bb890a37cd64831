"""Figures of numbers: the curves of an evaluation, and the t-SNE map."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from lsfm.figures.canvas import literal, panels
from lsfm.model.facts import Facts, fact, group_names, number

WIDTH, HEIGHT = 4.6, 3.4
COMPONENTS, VARIANCE = "components", "variance kept, %"


def plot_evaluation(results: Mapping[str, Mapping[str, Any]]) -> dict[str, Figure]:
    """Return the figures of `evaluate` or `training_size_study`, with all models on each.

    Returns
    -------
    dict of str to Figure
        Those that apply of ``compactness``, ``generalisation``, ``specificity``, ``fitting``,
        ``fitting_by_group`` and ``age``.
    """
    styles = {
        name: {"label": literal(name), "color": f"C{index % 10}", "ls": "-:"[index // 10 % 2]}
        for index, name in enumerate(results)
    }
    units = {result["unit"] for result in results.values() if "unit" in result}
    error = "mean distance, mm" if units == {"mm"} else "mean distance"

    def having(key: str) -> list[tuple[Any, dict]]:
        return [(r[key], styles[name]) for name, r in results.items() if key in r]

    figures = {}
    parts = [key for key in ("compactness", "colour_compactness") if having(key)]
    if parts:
        figures["compactness"], axes = panels(1, len(parts), WIDTH, HEIGHT)
        for ax, key in zip(axes.flat, parts):
            for shares, style in having(key):
                ax.plot(100 * np.r_[0, shares], **style)
            _finish(ax, key.replace("_", " "), COMPONENTS, VARIANCE)
    if curves := having("generalisation"):
        figures["generalisation"], ((by_count, by_share),) = panels(1, 2, WIDTH, HEIGHT)
        for curve, style in curves:
            by_count.plot(curve["counts"], curve["mean"], **style)
            by_share.plot(100 * np.array(curve["shares"]), curve["mean_at_shares"], **style)
        _finish(by_count, "generalisation", COMPONENTS, error)
        _finish(by_share, "generalisation", VARIANCE, error)
    if curves := having("specificity"):
        figures["specificity"], ((ax,),) = panels(1, 1, WIDTH, HEIGHT)
        for index, (curve, style) in enumerate(curves):
            bars = None if index else curve["std"]  # one model's are enough to read the rest by
            ax.errorbar(curve["counts"], curve["mean"], bars, capsize=2, marker=".", **style)
        _finish(ax, "specificity", COMPONENTS, error)
    if curves := having("fitting"):
        figures["fitting"] = _cumulative({"fitting": curves})
        groups = {
            literal(group): [(c | c["groups"][group], style) for c, style in curves]
            for group in curves[0][0]["groups"]
        }
        if groups:
            figures["fitting_by_group"] = _cumulative(groups)
    if tables := having("age"):
        figures["age"] = _age_scores(tables)
    return figures


def plot_embedding(
    points: np.ndarray, metadata: Sequence[Facts], columns: str | Iterable[str]
) -> Figure:
    """Return a figure of `embed`'s points, with a panel coloured by each column of the metadata.

    Parameters
    ----------
    points : ndarray, shape (n_meshes, 2)
    metadata : sequence of mapping
        Each mesh's.
    columns : str or iterable of str
    """
    columns = [columns] if isinstance(columns, str) else list(columns)
    figure, axes = panels(1, len(columns), WIDTH, 1.1 * HEIGHT)
    dot = {"s": float(np.clip(4000 / len(points), 2, 30)), "linewidths": 0}
    for ax, column in zip(axes.flat, columns):
        values = [fact(facts, column) for facts in metadata]
        numbers, known = np.array(list(map(number, values))), np.not_equal(values, None)  # type: ignore[call-overload]
        ax.scatter(*points[~known].T, c="0.8", **dot)
        if known.any() and np.isfinite(numbers[known]).all():
            figure.colorbar(ax.scatter(*points[known].T, c=numbers[known], **dot), ax=ax)
        elif known.any():
            names = np.array([name or "" for name in group_names(metadata, column)])
            levels = sorted(set(names[known]))
            for name in levels:
                ax.scatter(*points[names == name].T, label=literal(name), **dot)
            if len(levels) <= 10:
                ax.legend(fontsize=8)
        ax.set(title=literal(column), xticks=[], yticks=[])
    return figure


def _cumulative(curves: Mapping[str, list[tuple[Any, dict]]]) -> Figure:
    figure, axes = panels(-(-len(curves) // 3), min(len(curves), 3), WIDTH, HEIGHT)
    for ax, (title, lines) in zip(axes.flat, curves.items()):
        for curve, style in lines:
            ax.plot(curve["thresholds"], 100 * np.array(curve["shares"]), **style)
        worst = np.min([curve["shares"] for curve, _ in lines], axis=0)
        ax.set_xlim(0, lines[0][0]["thresholds"][max(10, np.searchsorted(worst[:-1], 0.99))])
        _finish(ax, f"{title} ({lines[0][0]['n']} scans)", "error, mm", "vertices within, %")
    for ax in axes.flat[len(curves) :]:
        ax.set_axis_off()
    return figure


def _age_scores(tables: list[tuple[Any, dict]]) -> Figure:
    figure, ((ax,),) = panels(1, 1, WIDTH, HEIGHT)
    keys, width = ("precision", "recall", "f_score"), 0.8 / len(tables)
    for index, (table, style) in enumerate(tables):
        places = np.arange(3) - 0.4 + (index + 0.5) * width
        bars = ax.bar(places, [table["mean"][key] for key in keys], width, **style)
        ax.bar_label(bars, fmt="%.2f", fontsize=7)
    ax.set_xticks(range(3), ["precision", "recall", "F-score"])
    ax.set(title="age classification", ylabel="mean over the bands", ylim=(0, 1.08))
    ax.legend(fontsize=8, loc="lower right")
    return figure


def _finish(ax: Any, title: str, x: str, y: str) -> None:
    ax.set(title=title, xlabel=x, ylabel=y)
    ax.set_ylim(bottom=0)
    ax.xaxis.get_major_locator().set_params(integer=x == COMPONENTS)
    ax.grid(alpha=0.3)
    ax.legend(fontsize=7)
