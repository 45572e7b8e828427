"""The ways in which a person or the system asks a process to end."""

import asyncio
import ctypes
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]
_CONSOLE_ENDS = (2, 5, 6)  # CTRL_CLOSE_EVENT, CTRL_LOGOFF_EVENT and CTRL_SHUTDOWN_EVENT


@contextmanager
def stop_requests() -> Iterator[asyncio.Event]:
    """An event that Ctrl+C, a shutdown or a closed terminal sets."""
    stop, loop = asyncio.Event(), asyncio.get_running_loop()

    def request(*_: object) -> None:
        loop.call_soon_threadsafe(stop.set)

    with ExitStack() as handlers:
        for number in _STOP_SIGNALS if threading.current_thread() is threading.main_thread() else []:
            if signal.getsignal(number) != signal.SIG_IGN:  # under nohup a hang-up is ignored, and must stay so
                handlers.callback(signal.signal, number, signal.signal(number, request))
        if sys.platform == "win32":
            handlers.enter_context(_console_handler(request))
        yield stop


@contextmanager
def _console_handler(request: Callable[[], None]) -> Iterator[None]:
    """Windows ends the process once a console's handler returns, or after 5 s, so this one waits for the exit."""
    left = threading.Event()

    def handle(event: int) -> bool:
        if event in _CONSOLE_ENDS:
            request()
            left.wait()
        return event in _CONSOLE_ENDS

    handler = ctypes.WINFUNCTYPE(ctypes.c_int, ctypes.c_uint)(handle)  # type: ignore[attr-defined]
    set_handler = ctypes.windll.kernel32.SetConsoleCtrlHandler  # type: ignore[attr-defined]
    set_handler(handler, True)
    try:
        yield
    finally:
        left.set()
        set_handler(handler, False)
