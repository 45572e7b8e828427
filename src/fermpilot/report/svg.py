"""A chart as an SVG file for a journal: one column wide, with text that can be edited.

Plotly needs a browser to write an image, so Matplotlib draws the same dict.
"""

import html
import io
import re
import warnings
from typing import Any

import matplotlib.figure
import matplotlib.style
import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from fermpilot.report.charts import COLOURS, Figure, Trace

WIDTH = 90 / 25.4  # inches
POINTS_PER_PIXEL = 0.6
STYLE = {
    "font.size": 8,
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "grid.linewidth": 0.3,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "fermpilot",
    "text.parse_math": False,
}
_ROUND_STEPS = [1, 2, 5, 10]
_DASHES = {"solid": "-", "dash": "--", "dot": ":"}


def svg(chart: Figure) -> bytes:
    layout, saved = chart["layout"], io.BytesIO()
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        # The text stays text, so whoever opens the file supplies the letters that our fonts lack.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        page = matplotlib.figure.Figure((WIDTH, max(2.2, layout["height"] / 125)), layout="constrained")
        solid = "scene" in layout
        axes = page.add_subplot(projection="3d", computed_zorder=False) if solid else page.add_subplot()
        drawn = [(_DRAW[trace["type"]](axes, trace, chart["data"]), trace) for trace in chart["data"]]
        for name in "xyz" if solid else "xy":
            _axis(axes, name, layout.get("scene", layout)[f"{name}axis"])
        for shape in layout.get("shapes", ()):
            rule, place = (axes.axvline, "x0") if shape.get("yref") == "paper" else (axes.axhline, "y0")
            rule(shape[place], **_stroke(shape["line"]))
        named = {
            _text(trace["name"]): artist for artist, trace in drawn if trace.get("showlegend", trace["type"] == "bar")
        }
        if named and layout.get("showlegend", len(drawn) > 1):
            page.legend(
                named.values(),
                named,
                loc="outside upper left",
                columnspacing=1,
                handletextpad=0.4,
                ncols=min(len(named), 3),
                frameon=False,
            )
        page.savefig(saved, format="svg", metadata={"Date": None, "Creator": None})
    return saved.getvalue()


def _scatter(axes: Any, trace: Trace, _: list[Trace]) -> Any:
    x, y, marker = _values(trace["x"]), _values(trace["y"]), trace.get("marker", {})
    if "colorbar" in marker:
        scale = LinearSegmentedColormap.from_list("", [(at, _colour(each)) for at, each in marker["colorscale"]])
        return _colour_bar(axes, ScalarMappable(Normalize(*marker["color"]), scale), marker)
    if "fill" in trace:
        return axes.fill(x, y, color=trace["fillcolor"], alpha=trace["opacity"], linewidth=0)[0]
    style = _stroke(trace["line"]) if "lines" in trace["mode"] else {"linestyle": "", "color": marker["color"]}
    if "markers" in trace["mode"]:
        edge = marker.get("line", {"width": 0})
        style |= {"marker": "*" if "symbol" in marker else "o", "markersize": marker.get("size", 7) * POINTS_PER_PIXEL}
        style |= {"markeredgecolor": edge.get("color"), "markeredgewidth": edge["width"] / 2}
    if bars := trace.get("error_y"):
        axes.errorbar(x, y, [bars["arrayminus"], bars["array"]], fmt="none", ecolor=style["color"], elinewidth=0.5)
    if "text" in trace["mode"]:
        for text, *place in zip(trace["text"], x, y, strict=True):
            axes.annotate(_text(text), place, (-5, 0), textcoords="offset points", ha="right", va="center", size=7)
    return axes.plot(x, y, clip_on=trace.get("cliponaxis", True), zorder=3, **style)[0]


def _bar(axes: Any, trace: Trace, traces: list[Trace]) -> Any:
    """Horizontal bars of several traces share their places, and upright ones stand side by side."""
    index = [each is trace for each in traces].index(True)
    colour = trace.get("marker", {}).get("color", COLOURS[index % len(COLOURS)])
    if trace.get("orientation") == "h":
        return axes.barh(trace["y"], _values(trace["x"]), color=colour)
    places, width = np.arange(len(trace["x"])), 0.8 / len(traces)
    axes.set_xticks(places, _values(trace["x"]))
    return axes.bar(places - 0.4 + (index + 0.5) * width, _values(trace["y"]), width, color=colour)


def _contour(axes: Any, trace: Trace, _: list[Trace]) -> Any:
    z = np.array(trace["z"], float)
    levels = MaxNLocator(16, steps=_ROUND_STEPS).tick_values(np.nanmin(z), np.nanmax(z))
    filled = axes.contourf(trace["x"], trace["y"], z, levels, cmap="viridis")
    axes.contour(filled, colors="black", linewidths=0.3, linestyles="-")
    return _colour_bar(axes, filled, trace)


def _surface(axes: Any, trace: Trace, _: list[Trace]) -> Any:
    axes.view_init(25, -125)
    axes.set_box_aspect(None, zoom=0.8)
    axes.tick_params(pad=0, labelsize=7)
    axes.zaxis.set_tick_params(pad=3)
    axes.zaxis.set_rotate_label(False)
    axes.zaxis.label.set_rotation(90)
    z = np.array(trace["z"], float)
    colours = {"cmap": "viridis", "vmin": np.nanmin(z), "vmax": np.nanmax(z), "edgecolor": "#00000040"}
    return axes.plot_surface(*np.meshgrid(trace["x"], trace["y"]), z, linewidth=0.2, **colours)


_DRAW = {"scatter": _scatter, "bar": _bar, "contour": _contour, "surface": _surface}


def _axis(axes: Any, name: str, settings: dict[str, Any]) -> None:
    axis, is_log = getattr(axes, f"{name}axis"), settings.get("type") == "log"
    axis.set_label_text(_text(settings["title"]["text"]))
    if is_log:
        axes.set(**{f"{name}scale": "log"})
        axis.set_major_locator(LogLocator(subs=(1, 3)))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axis.set_minor_formatter(NullFormatter())
    elif "tickvals" in settings:
        axis.set_ticks(settings["tickvals"], _values(settings["ticktext"]))
    elif settings.get("type") != "category":
        axis.set_major_locator(MaxNLocator(5 if axes.name == "3d" else 7, steps=_ROUND_STEPS))
    elif sum(len(label.get_text()) + 2 for label in axis.get_ticklabels()) > 45:
        axis.set_tick_params(labelrotation=90)
    if "range" in settings:
        axes.set(**{f"{name}lim": np.power(10.0, settings["range"]) if is_log else settings["range"]})
    if settings.get("zeroline"):
        axes.axhline(0, color="grey", linewidth=0.5)


def _colour_bar(axes: Any, colours: Any, owner: dict[str, Any]) -> Any:
    bar = axes.figure.colorbar(colours, ax=axes, label=_text(owner["colorbar"]["title"]["text"]))
    bar.solids.set(rasterized=False, edgecolor="face")
    return bar


def _stroke(line: dict[str, Any]) -> dict[str, Any]:
    dashes = _DASHES[line.get("dash", "solid")]
    return {"color": _colour(line["color"]), "linewidth": line["width"] * POINTS_PER_PIXEL, "linestyle": dashes}


def _colour(colour: str) -> Any:
    return tuple(int(part) / 255 for part in re.findall(r"\d+", colour)) if colour.startswith("rgb") else colour


def _values(values: list[Any]) -> Any:
    return [_text(each) for each in values] if values and isinstance(values[0], str) else np.array(values, float)


def _text(markup: str) -> str:
    """XML can't hold control characters."""
    return re.sub(r"[\x00-\x1f]", " ", html.unescape(markup))
