"""A journal's records as sentences, for the terminal and the report."""

from fermpilot.reactor.journal import Record
from fermpilot.reactor.run import Run


def narrate(run: Run, record: Record) -> str:
    """Readings, and writes that went well, are not worth a sentence and give ""."""
    data = record.data
    match record.kind:
        case "start":
            return "Started." if "run" in data else "Resumed from the journal."
        case "decision":
            return f"{'Feed' if data['acting'] else 'Advice: feed'} {run.feed_text(data['feed'])}. {data['reason']}"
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
