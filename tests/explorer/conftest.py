from contextlib import ExitStack

import pytest

from diffbayes.explorer.cases import Case
from diffbayes.explorer.standalone import standalone_page
from tests.explorer.driving import Explorer
from tests.explorer.serving import CHROMIUM, chromium, serving


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("there is no chromium on PATH")
    pytest.importorskip("playwright")
    with chromium() as running:
        context = running.new_context(viewport={"width": 1400, "height": 900})
        context.set_default_timeout(90_000)  # only a failure waits so long
        yield context


@pytest.fixture
def open_page(browser, tmp_path):
    """Opens a model in either form. No page may fail, or ask for anything but its own server."""
    faults = []

    def opened(model, form="served", case=None, **options):
        page, client = browser.new_page(), None
        if form == "served":
            client = stack.enter_context(serving(model, case, **options))
            url = client.url
        else:
            (path := tmp_path / "page.html").write_text(
                standalone_page(model, case or Case(), "model"), "utf-8"
            )
            url = path.as_uri()
        stack.callback(page.close)
        own = (url.partition("#")[0], "data:")
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        page.goto(url)
        return Explorer(page, client).settled()

    with ExitStack() as stack:
        yield opened
    assert faults == []


@pytest.fixture(params=["served", "standing"])
def form(request):
    return request.param
