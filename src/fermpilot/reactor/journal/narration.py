"""A journal's records as sentences, for the terminal and the report."""

from fermpilot.reactor.config.run import LiveRun
from fermpilot.reactor.journal.store import Record


def narrate(run: LiveRun, record: Record) -> str:
    """Readings, and writes that went well, are not worth a sentence and give ""."""
    data = record.data
    match record.kind:
        case "start" if data.get("new_model"):
            return "Started with another model."
        case "start":
            return "Started." if "run" in data else "Resumed from the journal."
        case "decision":
            return _decision(run, record)
        case "assay":
            return f"Assay: {run.biomass_text(data['biomass'])}, drawn at {data['drawn_h']:.2f} h."
        case "retraction":
            return "An assay is retracted."
        case "alarm":
            return f"ALARM '{data['name']}': {data['message']}"
        case "cleared":
            return f"The cause of the alarm '{data['name']}' has gone."
        case "acknowledgement":
            return f"The alarm '{data['name']}' is acknowledged."
        case "notification" if data["error"]:
            return f"The message for the alarm '{data['name']}' was not sent: {data['error']}."
        case "stop":
            return "The run is complete." if data["complete"] else "Stopped. The same command resumes the run."
    return ""


def feed_sentence(run: LiveRun, decision: Record) -> str:
    return f"{'Feed' if decision.data['acting'] else 'Advice: feed'} {run.feed_text(decision.data['feed'])}."


def _decision(run: LiveRun, decision: Record) -> str:
    """One line. The controller's full reason is left to the status and the report."""
    data, feed = decision.data, feed_sentence(run, decision)
    if "advice" not in data:
        return f"{feed} {data['reason']}"
    setpoint = f", set point {run.control.setpoint(decision.time_h):.4g}" if run.control.setpoint else ""
    limit = f" Limit: {data['limit']}." if data["limit"] else ""
    return f"{feed} Biomass {run.biomass_text(data['estimate']['biomass'])}{setpoint}.{limit}"
