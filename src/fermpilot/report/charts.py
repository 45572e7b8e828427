"""Plotly figures as plain dicts, in one style. Importing Plotly's own classes would cost more than a whole fit."""

import html
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fermpilot._json import jsonable
from fermpilot.tables.units import join_unit

Figure = dict[str, Any]
Trace = dict[str, Any]

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#333333")
GREY = "#7a848e"
FONT = 'system-ui, -apple-system, "Segoe UI", Roboto, sans-serif'

# Without showSendToCloud, every chart would offer to upload the user's data.
CONFIG: dict[str, Any] = {"showSendToCloud": False, "displaylogo": False, "responsive": True}
CONFIG |= {"modeBarButtonsToRemove": ["select2d", "lasso2d"], "toImageButtonOptions": {"format": "svg"}}

_AXIS = {"gridcolor": "#e9edf1", "zeroline": False, "showline": True, "linecolor": "#b9c2cb", "automargin": True}
_AXIS |= {"exponentformat": "power", "minexponent": 6}


def plain(text: object) -> str:
    """Plotly reads tags and links in any label, and %{...} in hover templates."""
    return html.escape(str(text), quote=False).replace("%{", "%&#123;")


def axis_title(name: str, unit: str | None = "") -> str:
    return plain(join_unit(name, unit))


def figure(traces: Iterable[Trace], x_title: str = "", y_title: str = "", **layout: Any) -> Figure:
    """Titles are Plotly markup: pass users' text through `axis_title` or `plain`. `layout` overrides the style."""
    style = {
        "font": {"family": FONT, "size": 13, "color": "#1d2730"},
        "colorway": COLOURS,
        "height": 340,
        "margin": {"l": 60, "r": 16, "t": 36, "b": 48},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "traceorder": "normal"},
        "xaxis": {"title": {"text": x_title}},
        "yaxis": {"title": {"text": y_title}},
    }
    merged = _merge(style, layout)
    axes = {key: _merge(_AXIS, value) for key, value in merged.items() if key.startswith(("xaxis", "yaxis"))}
    # Seven digits are more than a screen shows.
    data, layout = jsonable([list(traces), merged | axes], digits=7, labelled=False)
    return {"data": data, "layout": layout, "config": CONFIG}


def line(x: ArrayLike, y: ArrayLike, name: str, colour: str = COLOURS[0], **style: Any) -> Trace:
    """`name` is escaped here. `style` is merged over the trace, as in `line={"dash": "dot", "shape": "hv"}`."""
    return _merge(_scatter(x, y, name, "lines") | {"line": {"color": colour, "width": 2}}, style)


def points(x: ArrayLike, y: ArrayLike, name: str, colour: str = COLOURS[6], **style: Any) -> Trace:
    return _merge(_scatter(x, y, name, "markers") | {"marker": {"color": colour, "size": 7}}, style)


def band(x: ArrayLike, low: ArrayLike, high: ArrayLike, name: str, colour: str = COLOURS[0], **style: Any) -> Trace:
    x = np.asarray(x)
    outline = _scatter(np.concatenate([x, x[::-1]]), np.concatenate([high, np.asarray(low)[::-1]]), name, "lines")
    fill = {"fill": "toself", "fillcolor": colour, "opacity": 0.18, "line": {"width": 0}, "hoverinfo": "skip"}
    return _merge(outline | fill, style)


def guide(x: ArrayLike, y: ArrayLike) -> Trace:
    """The line that the points would follow."""
    return line(x, y, "", GREY, line={"dash": "dot", "width": 1}, hoverinfo="skip")


def rule(axis: str, value: float) -> dict[str, Any]:
    """A dashed line across the chart, at this value of "x" or "y". It goes in the layout's `shapes`."""
    across = "y" if axis == "x" else "x"
    ends = {f"{axis}0": value, f"{axis}1": value, f"{across}ref": "paper", f"{across}0": 0, f"{across}1": 1}
    return {"type": "line", "line": {"color": GREY, "dash": "dash", "width": 1}} | ends


def _scatter(x: ArrayLike, y: ArrayLike, name: str, mode: str) -> Trace:
    return {"type": "scatter", "mode": mode, "x": x, "y": y, "name": plain(name), "showlegend": bool(name)}


def _merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _merge(base[key], value) if nested else value
    return merged
