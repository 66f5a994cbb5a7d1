"""Load the report's page in a real browser."""

import re
import shutil

import pytest
from playwright.sync_api import sync_playwright

import oolong

pytestmark = [pytest.mark.system, pytest.mark.draws]


def test_the_page_loads_with_no_error_and_no_request_and_fits_a_phone(study, zoo, out):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    study["tasks"].append(study["tasks"][0] | {"name": "a task with a very long name, " * 3, "metric": "matthews"})
    study |= {"conditions": ["original", "reverse", f"tokenizer:{zoo.tokenizer('bert')}"], "seeds": [1, 2]}
    address = oolong.run(study, out).path.as_uri()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
        page, problems, requests = browser.new_context(offline=True).new_page(), [], []
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert len(widths) > 2 and all(widths)
        assert re.search(r"\d \[0\.\d{3}, [01]\.\d{3}\]", page.inner_text("#scores"))
        for width in (1280, 360):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        browser.close()
    assert not problems and [url for url in requests if not url.startswith("data:")] == [address]
