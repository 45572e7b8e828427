"""The app answers only its own pages, and stays inside its folder."""

from http.client import HTTPConnection
from urllib.parse import quote, urlsplit

import pytest
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient

from fermpilot import InputError
from fermpilot.app.guard import MAX_UPLOAD_MB, AccessGuard
from fermpilot.app.server import listen
from fermpilot.app.workspace import Workspace, keep_upload

SOCKET = "/_nicegui_ws/socket.io/?EIO=4&transport=websocket"
UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


def cookie(app):
    return send(app, f"/?{urlsplit(app.url).query}", {}).getheader("Set-Cookie")


def ask(app, path, headers, method="GET"):
    return send(app, path, headers | {"Cookie": cookie(app).split(";")[0]}, method)


def send(app, path, headers, method="GET"):
    connection = HTTPConnection(urlsplit(app.url).netloc, timeout=120)
    connection.request(method, path, headers=headers)
    return connection.getresponse()


@pytest.mark.parametrize(("path", "headers", "accepted"), [("/", {}, 200), (SOCKET, UPGRADE, 101)])
def test_foreign_hosts_and_origins_are_refused(app, path, headers, accepted):
    assert ask(app, path, headers | {"Origin": app.url.split("/?")[0]}).status == accepted
    for foreign in (
        {"Host": "other.example"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ):
        assert ask(app, path, headers | foreign).status == 403


@pytest.mark.parametrize(
    ("method", "path", "headers"),
    [
        ("GET", "/", {}),
        ("GET", "/live?token=", {}),
        ("GET", "/?token=%C3%A4", {}),
        ("GET", SOCKET, UPGRADE),
        ("GET", SOCKET.replace("=websocket", "=polling"), {}),
        ("POST", "/_nicegui/client/1/upload/1", {}),
        ("GET", "/_nicegui/auto/static/1/runs.csv", {}),
    ],
)
def test_nothing_answers_without_the_token(app, method, path, headers):
    for offered in ({}, {"Cookie": cookie(app).split("=")[0] + "=wrong"}):
        answer = send(app, path, headers | offered, method)
        assert (answer.status, answer.getheader("Set-Cookie")) == (403, None)


def test_the_token_on_the_browsers_command_line_works_once():
    guard = AccessGuard(PlainTextResponse("in"), 80, "secret")
    path = f"http://localhost/?token={guard.single_use_token()}"
    browser, other_user = TestClient(guard), TestClient(guard)
    assert [client.get(path).status_code for client in (browser, other_user, browser)] == [200, 403, 200]


def test_an_upload_past_the_limit_is_refused_unread(app):
    assert ask(app, "/", {"Content-Length": str((MAX_UPLOAD_MB + 1) * 10**6)}, "POST").status == 413
    assert ask(app, "/", {"Transfer-Encoding": "chunked"}, "POST").status == 411


def test_pages_can_neither_be_framed_nor_call_out(app):
    policy = ask(app, "/", {}).getheader("Content-Security-Policy")
    assert "frame-ancestors 'none'" in policy
    assert "connect-src 'self'" in policy


def test_it_listens_on_loopback_and_names_a_port_in_use():
    with listen(0) as listener:
        host, port = listener.getsockname()
        assert host == "127.0.0.1"
        with pytest.raises(InputError, match=f"Port {port}"):
            listen(port)


def test_a_name_in_the_address_is_never_a_path(app):
    assert "There is no" in ask(app, f"/recipe?name={quote('../..')}", {}).read().decode()


@pytest.mark.parametrize("name", ["../../out", "..\\..\\out", "/tmp/out", "C:out", "..", "NUL", "a" * 500])
def test_names_stay_inside_the_folder(tmp_path, name):
    workspace = Workspace(tmp_path / "work")
    created = workspace.create("recipe", name, lambda folder: keep_upload(folder, name, b"x"))
    assert workspace.names("recipe") == [created]
    (file,) = (path for path in tmp_path.rglob("*") if path.is_file())
    assert file.parent == workspace.open("recipe", created) / "uploads"


def test_an_unknown_address_gets_a_page_with_the_way_back(app):
    answer = ask(app, f"/nowhere?{urlsplit(app.url).query}", {})
    assert answer.status == 404 and b"There is no such page" in answer.read()


def test_a_file_is_no_folder_to_work_in(cli):
    assert "Name a folder" in cli("app", "--no-browser", "-o", __file__).err
