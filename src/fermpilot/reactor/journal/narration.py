"""A journal's records as sentences, for the terminal and the report."""

from fermpilot._wording import series
from fermpilot.control.reasons import spoken
from fermpilot.reactor.config.run import LiveRun
from fermpilot.reactor.journal import records


def narrate(run: LiveRun, record: records.Record) -> str:
    """Readings, and writes that went well, are not worth a sentence and give ""."""
    match record:
        case records.Start(new_model=True):
            return "Started with another model."
        case records.Start():
            return "Started." if record.run else "Resumed from the journal."
        case records.Decision():
            return _decision(run, record) + _due_by_hand(run, record)
        case records.Assay():
            return f"Assay: {run.biomass_text(record.biomass)}, drawn at {record.drawn_h:.2f} h."
        case records.Retraction():
            return "An assay is retracted."
        case records.Raised():
            return f"ALARM '{record.name}': {record.message}"
        case records.Cleared():
            return f"The cause of the alarm '{record.name}' has gone."
        case records.Acknowledgement():
            return f"The alarm '{record.name}' is acknowledged."
        case records.Notification() if record.error:
            return f"The message for the alarm '{record.name}' was not sent: {record.error}."
        case records.Stop():
            return "The run is complete." if record.complete else "Stopped. The same command resumes the run."
    return ""


def feed_sentence(run: LiveRun, decision: records.Decision) -> str:
    return f"{'Feed' if decision.acting else 'Advice: feed'} {run.feed_text(decision.feed)}."


def _due_by_hand(run: LiveRun, decision: records.Decision) -> str:
    """Each action is named at the regular decision that is nearest to it."""
    half_h = 0 if decision.cut or decision.phase == "exit" else run.settings.control.interval_h / 2
    due = [
        f"{name} {run.input_text(name, value)} at {hour:.4g} h"
        for name, actions in run.by_hand.items()
        for hour, value in actions.items()
        if -half_h < hour - decision.time_h <= half_h
    ]
    return f" By hand: {series(due, len(due))}." if due else ""


def _decision(run: LiveRun, decision: records.Decision) -> str:
    """One line. The controller's full reason is left to the status and the report."""
    feed = feed_sentence(run, decision)
    if decision.advice is None or decision.estimate is None:
        return f"{feed} {decision.reason}"
    of = "" if run.control.controlled == "biomass" else f"{spoken(run.control.controlled)} "
    setpoint = f", {of}set point {run.control.setpoint(decision.time_h):.4g}" if run.control.setpoint else ""
    limit = f" Limit: {decision.limit}." if decision.limit else ""
    return f"{feed} Biomass {run.biomass_text(decision.estimate['biomass'])}{setpoint}.{limit}"
