"""The user's notification command."""

import os
import shutil
import subprocess
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from fermpilot.reactor.config.run import LiveRun
from fermpilot.reactor.safety.alarms import StandingAlarm

TIMEOUT_S = 30
_RETRY_H = 0.25


def notify(run: LiveRun, message: str) -> str:
    """Run the command with no shell, and return what went wrong or "".

    The message is never an argument: Windows passes a batch file's arguments through a shell.
    """
    settings = run.settings
    text = f"fermpilot, batch {settings.batch.name}: {message}"
    environment = {name: value for name, value in os.environ.items() if name != settings.server.password_env}
    program, *arguments = settings.notify
    # Windows looks for a program neither in `cwd` nor under .bat and .cmd.
    found = shutil.which(str(Path(run.folder or "", program))) or shutil.which(program)
    try:
        # Its output is not kept, because it may show a token.
        code = subprocess.run(
            [found or program, *arguments],
            input=f"{text}\n".encode(),
            env={**environment, "FERMPILOT_MESSAGE": text},
            cwd=run.folder,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=TIMEOUT_S,
            check=False,
        ).returncode
    except subprocess.TimeoutExpired:
        return f"{program} did not end within {TIMEOUT_S} s"
    except (OSError, ValueError) as error:
        return f"{program} can't be run ({getattr(error, 'strerror', error)})"
    return f"{program} ended with code {code}" if code else ""


class Notifier:
    """Sends each alarm in the background, and again later if that fails, so that the loop never waits."""

    def __init__(self, run: LiveRun) -> None:
        self._run = run
        self._workers = ThreadPoolExecutor(max_workers=2)
        self._sending: dict[str, Future[str]] = {}
        self._retry_h: dict[str, float] = {}

    def send(self, time_h: float, alarms: Iterable[StandingAlarm]) -> None:
        for alarm in alarms if self._run.settings.notify else ():
            waiting = alarm.name in self._sending or time_h < self._retry_h.get(alarm.name, time_h)
            if alarm.needs_message(time_h) and not waiting:
                message = f"alarm at {alarm.time_h:.1f} h. {alarm.message}"
                self._sending[alarm.name] = self._workers.submit(notify, self._run, message)

    def outcomes(self, time_h: float) -> dict[str, str]:
        """The error, or "", of each alarm whose command has ended since the last call."""
        ended = {name: sent.result() for name, sent in self._sending.items() if sent.done()}
        for name, error in ended.items():
            del self._sending[name]
            self._retry_h[name] = time_h + (_RETRY_H if error else 0)
        return ended

    def finish(self) -> None:
        self._workers.shutdown()
