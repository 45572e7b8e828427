"""The fourth tab: sliders that move the prediction and its interval."""

import asyncio
from functools import partial

import numpy as np
from nicegui import events, run, ui

from fermpilot.app.recipe.folder import StudyFolder
from fermpilot.app.recipe.results import needs_runs
from fermpilot.app.widgets import Status, button, field, line, panel, plot, watch
from fermpilot.recipe.fit import Fit
from fermpilot.recipe.notes.text import amount, setting, span
from fermpilot.recipe.space.slices import cut, stops
from fermpilot.report.page import Facts, block_html
from fermpilot.report.recipe.surfaces import curve_charts

_POSITIONS = 101
# Redrawing the curves takes the browser far longer than the numbers, so they wait until a slider pauses.
_CURVES_AFTER_SECONDS = 0.15


def profiler_tab(folder: StudyFolder) -> None:
    async def refresh() -> None:
        body.clear()
        if result := await status.work("Fitting", lambda _: (fit := folder.fit(), fit.best())):
            with body:
                _Profiler(result[0])

    if not needs_runs(folder):
        status, body = Status(), ui.element("div")
        watch([folder.runs, folder.study, folder.draft], refresh, at_once=True)


class _Profiler:
    def __init__(self, fit: Fit) -> None:
        self._fit, self._space = fit, fit.study.space
        self._best = self._space.to_points(fit.best())[0]
        self._point = self._best
        self._columns = np.flatnonzero(self._space.low < self._space.high).tolist()
        self._stops = {
            each: np.union1d(stops(self._space, each, _POSITIONS), self._best[each]) for each in self._columns
        }
        self._labels: dict[int, ui.label] = {}
        self._controls: dict[int, ui.slider | ui.select] = {}
        with panel("What if?", "It starts at the best recipe. Each curve moves one factor, with the 95% interval."):
            self._prediction = ui.html(sanitize=False).classes("prediction")
            self._status = Status()
            with ui.element("div").classes("profiler"):
                charts = curve_charts(fit, self._point, self._columns)
                self._plots = [
                    self._factor(each, chart.figure) for each, chart in zip(self._columns, charts, strict=True)
                ]
            with line():
                button("Back to the best recipe", lambda: self._go_to(self._best), "star")
        self._show_numbers()

    def _factor(self, column: int, figure: dict) -> ui.plotly:
        factor = self._space.factors[column]
        with ui.element("div"):
            self._labels[column] = ui.label().classes("setting")
            curve = plot(figure)
            if factor.is_categorical:
                self._controls[column] = field(ui.select(dict(enumerate(factor.categories))))
            else:
                self._controls[column] = ui.slider(min=0, max=len(self._stops[column]) - 1)
            self._controls[column].on_value_change(partial(self._moved, column))
        return curve

    async def _moved(self, column: int, event: events.ValueChangeEventArguments) -> None:
        if event.value != self._position(column):
            value = self._stops[column][event.value]
            await self._go_to(cut(self._space, self._point, [column], np.array([[value]]))[0])

    def _position(self, column: int) -> int:
        return int(np.abs(self._stops[column] - self._point[column]).argmin())

    async def _go_to(self, point: np.ndarray) -> None:
        self._point = point
        self._show_numbers()
        await asyncio.sleep(_CURVES_AFTER_SECONDS)
        if self._point is point:
            charts = await run.io_bound(curve_charts, self._fit, point, self._columns)
            if self._point is point:
                for curve, chart in zip(self._plots, charts, strict=True):
                    curve.update_figure(chart.figure)

    def _show_numbers(self) -> None:
        points, facts = self._point[None], []
        for response in self._fit.study.responses:
            surface = self._fit.optimiser.surface(response.name)
            (mean,), ((low,), (high,)) = surface.mean(points), surface.interval(points)
            facts.append((response.name, amount(mean, response.unit), f"95% interval {span(low, high)}"))
        self._prediction.set_content(block_html(Facts(facts)))
        for column, control in self._controls.items():
            factor = self._space.factors[column]
            self._labels[column].set_text(f"{factor.name}: {setting(factor, self._point[column])}")
            control.set_value(self._position(column))
        if self._space.contains(points)[0] or not self._space.rules_text:
            self._status.clear()
        else:
            self._status.show(f"This recipe breaks a limit: {self._space.rules_text}.")
