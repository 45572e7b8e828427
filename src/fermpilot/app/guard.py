"""Only the user's own pages may talk to the app, and they may talk to nothing else."""

import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

MAX_UPLOAD_MB = 50

_FORM_OVERHEAD = 100_000


class AccessGuard:
    """Any web site can aim a browser at 127.0.0.1, and any user of this computer can connect to it.

    The address carries a token, which the browser then keeps in a cookie for pages, websockets and uploads.
    """

    def __init__(self, application: ASGIApp, port: int, token: str) -> None:
        self._application, self._token = application, token
        self._single_use: str | None = None
        # Browsers share a host's cookies among its ports.
        self._cookie = f"fermpilot-{port}"
        self._hosts = {f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")}
        sockets = " ".join(f"ws://{host}" for host in sorted(self._hosts))
        # Vue compiles its templates in the page, which takes inline scripts and eval.
        self._policy = (
            f"default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; connect-src 'self' {sockets}; "
            "frame-ancestors 'none'; form-action 'self'; base-uri 'self'"
        )

    def single_use_token(self) -> str:
        """For the command line that starts the browser, which other users can read."""
        self._single_use = secrets.token_urlsafe()
        return self._single_use

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["Content-Security-Policy"] = self._policy
                if "token" in HTTPConnection(scope).query_params:
                    headers.append("Set-Cookie", f"{self._cookie}={self._token}; Path=/; HttpOnly; SameSite=Strict")
            await send(message)

        refusal = None if scope["type"] == "lifespan" else self._refusal(HTTPConnection(scope))
        if refusal is None:
            await self._application(scope, receive, send_with_policy)
        elif scope["type"] == "websocket":
            await WebSocketClose()(scope, receive, send)
        else:
            await PlainTextResponse(*refusal)(scope, receive, send)

    def _refusal(self, request: HTTPConnection) -> tuple[str, int] | None:
        headers = request.headers
        host = headers.get("host", "").lower()
        if host not in self._hosts or headers.get("origin", f"http://{host}") != f"http://{host}":
            return "fermpilot answers only its own pages on this computer.", 403
        if not self._admits(request):
            return "Open the whole address that `fermpilot app` printed, with its token. Each start has a new one.", 403
        if "transfer-encoding" in headers:
            return "An upload must state its size.", 411
        if int(headers.get("content-length", 0)) > MAX_UPLOAD_MB * 10**6 + _FORM_OVERHEAD:
            return f"An upload may be {MAX_UPLOAD_MB} MB at most.", 413
        return None

    def _admits(self, request: HTTPConnection) -> bool:
        given = request.query_params.get("token", "")
        if self._single_use and _matches(given, self._single_use):
            self._single_use = None
            return True
        return _matches(given, self._token) or _matches(request.cookies.get(self._cookie, ""), self._token)


def _matches(given: str, token: str) -> bool:
    return secrets.compare_digest(given.encode(), token.encode())
