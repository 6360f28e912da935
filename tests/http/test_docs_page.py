import json
import os
import re
import shutil
from http.client import HTTPConnection

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

from tests.support.server import serving

pytestmark = pytest.mark.one_process
KEY = "correct-horse-battery"
FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
FLAGS += ["--disable-background-networking", "--disable-component-update", "--no-proxy-server"]
# No internet, even on a machine that has it.
FLAGS += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--window-size=1280,2000"]


@pytest.fixture(scope="module")
def locked():
    with serving("--api-key", KEY) as server:
        yield server


@pytest.fixture
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("needs chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        browser.implicitly_wait(60)
        yield browser


def requested(browser):
    events = [json.loads(line["message"])["message"] for line in browser.get_log("performance")]
    sent = [event["params"] for event in events if event["method"] == "Network.requestWillBeSent"]
    return {request["request"]["url"] for request in sent}


def test_try_it_out_works_with_a_key_and_no_internet(locked, browser):
    def find(selector):
        return browser.find_element(By.CSS_SELECTOR, selector)

    browser.get(f"{locked.url}/docs")
    find("button.authorize").click()
    find(".modal-ux input").send_keys(KEY)
    find(".modal-ux button.authorize").click()
    find(".modal-ux .btn-done").click()
    find('[data-path="/v1/execute"]').click()
    find(".try-out__btn").click()
    find("button.execute").click()

    assert find(".live-responses-table tbody .response-col_status").text == "200"
    reply = json.loads(find(".live-responses-table .highlight-code code").text)
    assert reply["outputs"] == [{"dtype": "float64", "shape": [3], "data": [9, 8, 7]}]
    urls = requested(browser)
    assert f"{locked.url}/v1/execute" in urls
    assert not [url for url in urls if not url.startswith((f"{locked.url}/", "data:"))]
    assert browser.get_log("browser") == []  # Whatever the policy blocks is reported here.


def test_the_page_and_its_files_need_no_key_and_allow_no_other_origin(locked):
    page = locked.http.get("/docs")
    policy = dict(
        rule.split(" ", 1) for rule in page.headers["content-security-policy"].split("; ")
    )
    assert policy["default-src"] == "'self'"
    assert set(" ".join(policy.values()).split()) <= {"'self'", "'none'", "data:"}
    paths = re.findall(r'(?:src|href)="(.*?)"', page.text)
    assert len(paths) == 4
    for path in paths:
        assert path.startswith("/docs/assets/")
        assert locked.http.get(path).status_code == 200


@pytest.mark.parametrize(
    "path", ["/docs/", "/docs/assets/", "/docs/assets/__init__.py", "/docs/assets/../../v1/info"]
)
def test_any_other_path_under_docs_needs_the_key(locked, path):
    connection = HTTPConnection("127.0.0.1", locked.port)  # httpx would resolve the dots.
    connection.request("GET", path)
    status = connection.getresponse().status
    connection.close()
    assert status == 401
