"""What a user does to a page."""

from contextlib import contextmanager, suppress

from playwright.sync_api import expect


def connected(page):
    page.wait_for_function("window.did_handshake === true")
    return page


def settled(page):
    """Events are handled in order, so the first answer follows all that were sent, and the second their updates."""
    for _ in range(2):
        page.evaluate("socket.emitWithAck('ack', {client_id: ''}).then(() => Vue.nextTick())")


def finished(page):
    """A result on show may be an old one, whose buttons are about to be replaced."""
    settled(connected(page))
    expect(page.locator(".result[aria-busy=true]")).to_have_count(0)
    return page


def visit(page, url):
    page.goto(url)
    return connected(page)


def press(page, name):
    connected(page).get_by_role("button", name=name, exact=True).click()


@contextmanager
def leaving(page):
    """Until the next page is ready, even if a reload of this one overtakes the way there."""
    before = connected(page).evaluate("clientId")
    yield
    page.wait_for_function("before => window.did_handshake && clientId !== before", arg=before)


def go(page, name, role="button"):
    with leaving(page):
        page.get_by_role(role, name=name, exact=True).click()


def cell(page, row, column):
    return page.locator(f'.ag-row[row-index="{row}"] [col-id="c{column}"]').first


def type_into(page, row, column, text):
    cell(page, row, column).click()
    page.keyboard.type(text)
    page.keyboard.press("Enter")
    settled(page)


def enter(place, **boxes):
    for label, text in boxes.items():
        box = place.get_by_label(label, exact=True).last
        box.fill(text)
        box.press("Enter")
        settled(box.page)


def fact(page, label):
    return page.locator(".fact", has_text=label).locator(".value").first


def drop(page, name, content):
    connected(page).locator("input[type=file]").set_input_files(
        {"name": name, "mimeType": "text/csv", "buffer": content}
    )


def paste(page, row, column, text):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.evaluate("text => navigator.clipboard.writeText(text)", text)
    cell(page, row, column).click()
    page.keyboard.press("ControlOrMeta+v")


def drag_in(page, zone, *paths):
    """Files or folders from the desktop, dropped through the browser's own input handling."""
    zone.scroll_into_view_if_needed()
    box, browser = zone.bounding_box(), connected(page).context.new_cdp_session(page)
    at = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        browser.send("Input.dispatchDragEvent", {"type": kind, "data": data} | at)


def choose(within, label, option):
    within.get_by_label(label, exact=True).click()
    page = getattr(within, "page", within)
    page.get_by_role("option", name=option, exact=True).click()
    expect(page.get_by_role("listbox")).to_have_count(0)
    settled(page)


class NoLoop:
    """Runs a simulated vessel's controller, which never waits. Playwright has this thread's event loop."""

    @staticmethod
    def run(coroutine):
        with suppress(StopIteration):
            raise RuntimeError(f"It waits for {coroutine.send(None)}.")
