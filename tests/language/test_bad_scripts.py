"""Each script in bad_scripts/ fails with the message in its .txt. QLSETS_UPDATE_GOLDEN=1 updates it."""

import os
from pathlib import Path

import pytest
from qlsets.repl.display.messages import format_error

from qlsets import QlsError

SCRIPT_DIRECTORY = Path(__file__).with_name("bad_scripts")


@pytest.mark.parametrize("script", sorted(SCRIPT_DIRECTORY.glob("*.qls")), ids=lambda script: script.stem)
def test_error_message_matches_golden_file(script, session, monkeypatch):
    monkeypatch.chdir(SCRIPT_DIRECTORY)
    with pytest.raises(QlsError) as exc_info:
        session.run_file(script.name)
    message, golden_path = format_error(exc_info.value) + "\n", script.with_suffix(".txt")
    if os.environ.get("QLSETS_UPDATE_GOLDEN"):
        golden_path.write_text(message, "utf-8")
    assert message == golden_path.read_text("utf-8")
