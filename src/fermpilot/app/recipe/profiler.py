"""The fourth tab: sliders that move the prediction and its interval."""

from functools import partial
from typing import Any

import numpy as np
from nicegui import run, ui

from fermpilot.app.blocks import plot
from fermpilot.app.recipe.folder import StudyFolder
from fermpilot.app.recipe.results import fitted_tab
from fermpilot.app.status import Status
from fermpilot.app.widgets import button, every, field, line, panel
from fermpilot.errors import InputError
from fermpilot.recipe.answer import answer
from fermpilot.recipe.fit import Fit
from fermpilot.recipe.notes.text import amount, span
from fermpilot.recipe.space.slices import cut, stops
from fermpilot.report.charts import Figure
from fermpilot.report.page import Facts, block_html
from fermpilot.report.recipe.surfaces import curve_charts
from fermpilot.tables.editing import typed_number
from fermpilot.tables.units import join_unit

_POSITIONS = 200
# Redrawing the curves takes the browser far longer than the numbers, so they wait until a slider pauses.
_CURVES_AFTER_SECONDS = 0.15
# The style sheet gives each slider the same margins, so that it lies along its curve's axis.
_MARGINS = {"l": 76, "r": 16, "t": 12, "b": 28}


def profiler_tab(folder: StudyFolder) -> None:
    fitted_tab(folder, "profiler", lambda _: folder.fit(), _Profiler)


class _Profiler:
    def __init__(self, fit: Fit) -> None:
        self._fit, self._space = fit, fit.study.space
        self._best = self._space.to_points(answer(fit).recipe)[0]
        self._point = self._drawn = self._paused = self._best
        self._columns = np.flatnonzero(self._space.low < self._space.high).tolist()
        self._stops = {each: stops(self._space, each, _POSITIONS + 1) for each in self._columns}
        self._boxes: dict[int, Any] = {}
        self._sliders: dict[int, ui.slider] = {}
        with panel("What if?", "It starts at the best recipe. Each curve moves one factor, with the 95% interval."):
            self._prediction = ui.html(sanitize=False).classes("prediction")
            self._status = Status()
            with ui.element("div").classes("profiler"):
                self._plots = list(map(self._factor, self._columns, self._curves(self._point)))
            with line():
                button("Back to the best recipe", lambda: self._go_to(self._best), "star")
        self._go_to(self._best)
        every(_CURVES_AFTER_SECONDS, self._redraw)

    def _along(self, column: int, values: Any) -> Any:
        """Where values lie on the factor's axis."""
        return np.log10(values) if self._space.factors[column].log else values

    def _ends(self, column: int) -> list[float]:
        return self._along(column, np.array([self._space.low[column], self._space.high[column]])).tolist()

    def _curves(self, point: np.ndarray) -> list[Figure]:
        figures = [chart.figure for chart in curve_charts(self._fit, point, self._columns)]
        for column, figure in zip(self._columns, figures, strict=True):
            layout = figure["layout"]
            layout.update(margin=_MARGINS, height=200)
            layout["yaxis"].update(automargin=False, fixedrange=True)
            layout["xaxis"].update(automargin=False, fixedrange=True, title=None)
            if not self._space.categorical[column]:
                layout["xaxis"]["range"] = self._ends(column)
            figure["config"] = figure["config"] | {"displayModeBar": False}
        return figures

    def _factor(self, column: int, figure: Figure) -> ui.plotly:
        factor = self._space.factors[column]
        label = join_unit(factor.name, factor.unit)
        with ui.element("div"):
            curve = plot(figure)
            with ui.element("div").classes("along"):
                if factor.is_categorical:
                    box = field(ui.select(dict(enumerate(factor.categories)), label=label))
                    box.on_value_change(partial(self._chosen, column))
                else:
                    low, high = self._ends(column)
                    self._sliders[column] = slider = ui.slider(min=0, max=_POSITIONS)
                    slider.props["aria-label"] = f"Slider for {factor.name}"
                    slider.on(
                        "update:model-value",
                        lambda e: self._slid(column, low + e.args / _POSITIONS * (high - low)),
                        throttle=0.03,
                    )
                    box = field(ui.input(label)).on("change", partial(self._typed, column), [])
        self._boxes[column] = box
        return curve

    def _slid(self, column: int, place: float) -> None:
        values = self._stops[column]
        self._move(column, values[np.abs(self._along(column, values) - place).argmin()], is_sliding=True)

    def _chosen(self, column: int) -> None:
        if (category := self._boxes[column].value) != self._point[column]:
            self._move(column, category)

    def _typed(self, column: int) -> None:
        name, low, high = self._space.names[column], self._space.low[column], self._space.high[column]
        with self._status.catching():
            if not low <= (value := typed_number(self._boxes[column].value, name)) <= high:
                raise InputError(f"The study's range for {name} is {span(low, high)}.")
            self._move(column, value)

    def _move(self, column: int, value: float, is_sliding: bool = False) -> None:
        self._go_to(cut(self._space, self._point, [column], np.array([[value]]))[0], column if is_sliding else None)

    def _go_to(self, point: np.ndarray, sliding: int | None = None) -> None:
        self._point, facts = point, []
        for response in self._fit.study.responses:
            surface = self._fit.optimiser.surface(response.name)
            (mean,), ((low,), (high,)) = surface.mean(point[None]), surface.interval(point[None])
            detail = "from the prices" if self._fit.study.is_computed(response) else f"95% interval {span(low, high)}"
            facts.append((response.name, amount(mean, response.unit), detail))
        self._prediction.set_content(block_html(Facts(facts)))
        for column, box in self._boxes.items():
            box.set_value(int(point[column]) if self._space.categorical[column] else f"{point[column]:.8g}")
        for column in self._sliders.keys() - {sliding}:
            place = self._along(column, max(point[column], self._space.low[column]))
            self._sliders[column].set_value(round(np.interp(place, self._ends(column), [0, _POSITIONS])))
        is_allowed = self._space.contains(point[None])[0] or not self._space.rules_text
        self._status.show("" if is_allowed else f"This recipe breaks a limit: {self._space.rules_text}.")

    async def _redraw(self) -> None:
        point, is_paused = self._point, self._paused is self._point
        self._paused = point
        if is_paused and point is not self._drawn:
            figures = await run.io_bound(self._curves, point)
            if figures and self._point is point:
                self._drawn = point
                for curve, figure in zip(self._plots, figures, strict=True):
                    curve.update_figure(figure)
