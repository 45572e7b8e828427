"""Only this computer's own pages may talk to the app, and they may talk to nothing else."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

MAX_UPLOAD_MB = 50

_FORM_OVERHEAD = 100_000


class Guard:
    """Any web site can aim a browser at 127.0.0.1, directly or through a name that it points there."""

    def __init__(self, application: ASGIApp, port: int) -> None:
        self._application = application
        self._hosts = {f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")}
        sockets = " ".join(f"ws://{host}" for host in sorted(self._hosts))
        # Vue compiles its templates in the page, which takes inline scripts and eval.
        self._policy = (
            f"default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; connect-src 'self' {sockets}; "
            "frame-ancestors 'none'; form-action 'self'; base-uri 'self'"
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Content-Security-Policy"] = self._policy
            await send(message)

        refusal = None if scope["type"] == "lifespan" else self._refusal(Headers(scope=scope))
        if refusal is None:
            await self._application(scope, receive, send_with_policy)
        elif scope["type"] == "websocket":
            await WebSocketClose()(scope, receive, send)
        else:
            await PlainTextResponse(*refusal)(scope, receive, send)

    def _refusal(self, headers: Headers) -> tuple[str, int] | None:
        host = headers.get("host", "").lower()
        if host not in self._hosts or headers.get("origin", f"http://{host}") != f"http://{host}":
            return "fermpilot answers only its own pages on this computer.", 403
        if "transfer-encoding" in headers:
            return "An upload must state its size.", 411
        if int(headers.get("content-length", 0)) > MAX_UPLOAD_MB * 10**6 + _FORM_OVERHEAD:
            return f"An upload may be {MAX_UPLOAD_MB} MB at most.", 413
        return None
