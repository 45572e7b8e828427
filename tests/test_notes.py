import json

from fermpilot.cli.common import print_json, show_notes
from fermpilot.notes import Note
from fermpilot.report.page import Notes, block_html

NOTES = ["Plain.", Note("few-runs", "Few runs.", "caution"), Note("pump", "Is <b> on?", "check")]


def test_severity_shows_in_words(capsys):
    show_notes(NOTES)
    assert capsys.readouterr().out.splitlines() == ["- Plain.", "- Caution: Few runs.", "! CHECK: Is <b> on?"]
    assert '<li class="note-check"><strong>CHECK: </strong>Is &lt;b&gt; on?</li>' in block_html(Notes(NOTES))


def test_json_keeps_the_sentences_and_adds_their_codes(capsys):
    print_json({"notes": NOTES})
    printed = json.loads(capsys.readouterr().out)
    assert printed["notes"] == NOTES
    assert printed["note_details"][2] == {"code": "pump", "severity": "check", "text": "Is <b> on?"}
