"""The console in headless Chromium. conftest.py has the fixture `page`."""

import re
import urllib.parse

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.keys import Keys

from harness import api, from_item, to_item
from local_cluster import wait_until

MARKUP = "<img src=x onerror=alert(1)></td><script>alert(2)</script>"
# Each text, and how it is shown.
HOSTILE = {
    MARKUP: MARKUP,
    "javascript:alert(3)//?a=b&c#d%20+": "javascript:alert(3)//?a=b&c#d%20+",
    "\x1b[2J\x07\x00\x9b\u202eexe": r'"\u001b[2J\u0007\u0000\u009b\u202eexe"',
    "two\nlines": r'"two\nlines"',
}
KEYS, SORT_KEYS = "#items td:nth-child(2)", "#items td:nth-child(3)"
EVERYTHING = {"stream_view": api.STREAM_VIEW_NEW_AND_OLD_IMAGES, "recovery_period_seconds": 86400}


def place(name, table, **parameters):
    """In the parameters' names, an underscore stands for a dot."""
    query = {name.replace("_", "."): value for name, value in parameters.items()}
    return f"{name}/{table}?{urllib.parse.urlencode(query)}"


def edit(page, old, new):
    text = page.value("item")
    assert text.count(old) == 1
    page.type(item=text.replace(old, new))


def describe(stub, table):
    return stub.DescribeTable(api.DescribeTableRequest(table_name=table)).table


def console_address(server):
    return re.search(r"console on http://([^\s,]+)", server.output())[1]


def put(stub, table, item):
    stub.PutItem(api.PutItemRequest(table_name=table, item=to_item(item)))


def items_of(stub, table):
    """In no order that means anything."""
    scan = stub.Scan(api.ScanRequest(table_name=table, consistent_read=True))
    return list(map(from_item, scan.items))


def provisioned(read_units, write_units):
    return api.Throughput(billing_mode=api.BILLING_MODE_PROVISIONED, read_units=read_units,
                          write_units=write_units)


def start_chromium():
    options = webdriver.ChromeOptions()
    for flag in ("--headless=new", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage",
                 "--disable-background-networking", "--disable-component-update",
                 "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                 "--window-size=1280,900"):
        options.add_argument(flag)
    options.ignore_local_proxy_environment_variables()
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    return webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options)


class Page:
    """Whatever reads the page waits for it, as it is drawn and redrawn in its own time."""

    def __init__(self, driver):
        self.driver = driver
        self.origin = None

    def open(self, server, place=""):
        self.origin = f"http://{console_address(server)}/"
        self.driver.get(f"{self.origin}#/{place}")
        # Chromium drops even its requests to loopback when a container starts on the machine.
        while self.texts("noscript") and "NETWORK_CHANGED" in str(self.driver.get_log("browser")):
            self.driver.refresh()
        self._settle()

    def back(self):
        self.driver.back()
        self._settle()

    def close(self):
        """Fails if a script threw, broke the content policy or loaded from elsewhere."""
        loaded, injected = self.evaluate("""(sessionStorage.clear(), [
            performance.getEntriesByType("resource").map((entry) => entry.name),
            document.querySelectorAll("main img, main script").length])""")
        self.driver.get("about:blank")
        # Those are for calls that the router refused, and for leaving text that was not saved.
        assert [entry for entry in self.driver.get_log("browser")
                if entry["source"] not in ("network", "intervention")] == []
        assert loaded and [url for url in loaded if not url.startswith(self.origin)] == []
        assert injected == 0

    def evaluate(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def texts(self, selector):
        return self.evaluate(
            "[...document.querySelectorAll(arguments[0])].map((e) => e.textContent)", selector)

    def wait(self, selector, holds=bool):
        """Returns the texts of what `selector` finds, once `holds` accepts them."""
        return self._until(lambda: holds(texts := self.texts(selector)) and texts, selector)

    def expect(self, selector, *texts):
        self._until(lambda: self.texts(selector) == list(texts), selector)

    def expect_among(self, selector, part):
        self.wait(selector, lambda shown: any(part in text for text in shown))

    def click(self, selector, text):
        """Clicks the first that has this text, once a user could."""
        self._until(lambda: self.evaluate(
            """[...document.querySelectorAll(arguments[0])]
                 .filter((e) => e.textContent === arguments[1] && e.checkVisibility() &&
                   !e.closest(":disabled, [inert], [aria-disabled=true], [aria-busy=true]"))
                 .slice(0, 1).map((e) => e.click()).length""", selector, text), selector)
        self._settle()

    def press(self, text):
        self.click("button, a.button", text)

    def agree(self, verb, name=None):
        """Answers a question, for which `name` must be typed if it is given."""
        if name:
            self.expect("dialog button:disabled", verb)
            self.type(confirm=name)
        self.click("dialog button", verb)

    def control(self, name):
        """The last of that name."""
        selector = f":is(input, select, textarea)[name={name.replace('_', '-')}]"
        return self._until(lambda: self.evaluate(
            "[...document.querySelectorAll(arguments[0])].pop()", selector), selector)

    def value(self, name):
        return self.control(name).get_property("value")

    def type(self, **fields):
        for name, value in fields.items():
            control = self.control(name)
            self.driver.execute_script(
                """arguments[0].value = arguments[1];
                   for (const type of ["input", "change"]) {
                     arguments[0].dispatchEvent(new Event(type));
                   }""", control, value)
        return control

    def fill(self, **fields):
        """Sets the form's fields, and presses Enter in the last."""
        self.type(**fields).send_keys(Keys.ENTER)

    def _settle(self):
        """Lets the page hear of a new address."""
        self.evaluate("new Promise((resolve) => setTimeout(resolve))")

    def _until(self, probe, selector):
        try:
            return wait_until(probe, selector)
        except TimeoutError:
            pytest.fail(f"{selector} has {self.texts(selector)}, in {self.texts('main')}, "
                        f"after {self.driver.get_log('browser')}")
