"""The console of a cluster that needs access keys, in headless Chromium."""

import dataclasses
import json

import pytest

from browser import EVERYTHING, KEYS, MARKUP, describe, edit, place, put
from harness import connect, create_table
from local_cluster import Server, dev_server, reserve_address, run, wait_until
from secure_harness import Key

DENIED = "Your key may not do this."


@dataclasses.dataclass
class Keyed:
    server: Server
    admin: Key = None

    def run(self, *arguments):
        flags = self.admin.flags if self.admin else ()
        return run(*arguments, "--endpoint", self.server.address, *flags).stdout

    def create_key(self, *flags):
        return Key.parse(self.run("key", "create", *flags))

    def sign_in(self, page, place, *flags):
        key = self.create_key(*flags)
        page.open(self.server, place)
        page.fill(id=key.id, secret=key.secret)
        page.expect(".sign-in")


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    """A server that needs a key. Its table shop-orders has one item."""
    flags = ("--nodes", 1, "--partitions", 1, "--no-auto-split", "--console", reserve_address())
    with dev_server(tmp_path_factory.mktemp("keyed"), *flags) as server:
        stub = connect(server.start())
        for table in ("shop-orders", "bank-accounts"):
            create_table(stub, table_name=table, **EVERYTHING)
        wait_until(lambda: describe(stub, "shop-orders").HasField("recovery_window"), "recovery")
        put(stub, "shop-orders", {"pk": MARKUP, "v": 1})
        keyed = Keyed(server)
        keyed.admin = keyed.create_key("--role", "admin")
        yield keyed


def test_signing_in_and_out(page, keyed):
    key = keyed.create_key("--role", "read-only", "--prefix", "shop-")
    page.open(keyed.server)
    page.fill(id=key.id, secret="wrong")
    page.wait(".sign-in .notice.bad")
    page.fill(secret=key.secret)
    page.expect("a.name", "shop-orders")
    page.wait(".sector")
    assert page.evaluate("[document.cookie, localStorage.length]") == ["", 0]
    page.fill(find="bank-accounts")
    page.expect_among(".notice.bad", DENIED)

    page.click("a", "Tables")
    page.press("Sign out")
    page.expect("h1", "Sign in")
    assert page.evaluate("sessionStorage.length") == 0

    page.fill(id=key.id, secret=key.secret)
    page.expect("a.name", "shop-orders")
    keyed.run("key", "revoke", key.id)
    page.wait(".sign-in .notice.bad")


def test_the_overview_says_which_access_keys_make_the_load(page, keyed):
    busy = keyed.create_key("--role", "read-only", "--name", "<b>reports</b>")
    run("scan", "shop-orders", "--endpoint", keyed.server.address, *busy.flags)
    keyed.sign_in(page, "", "--role", "read-only")
    page.expect_among("#tables td", busy.id)
    page.expect_among("#tables td", "<b>reports</b>")


def test_a_key_that_may_not_see_the_load_still_finds_its_tables(page, keyed):
    keyed.sign_in(page, "", "--role", "backup")
    page.expect("#tables td", "bank-accounts", "shop-orders")
    page.expect_among(".notice.bad", DENIED)


def test_a_read_only_key_reads_every_page_and_changes_nothing(page, keyed):
    def state():
        table = json.loads(keyed.run("table", "describe", "shop-orders", "--json"))
        return (keyed.run("scan", "shop-orders"), keyed.run("table", "list").count("\n"),
                table["indexes"])

    def is_denied(button, *answer):
        page.press(button)
        if answer:
            page.agree(*answer)
        page.expect_among(".notice.bad", DENIED)
        page.evaluate("document.querySelector('.notice.bad').remove()")

    before = state()
    keyed.sign_in(page, "items/shop-orders", "--role", "read-only")
    page.expect(KEYS, MARKUP)
    page.press("Open")
    [time] = page.wait("#history a")
    is_denied("Delete", "Delete item")
    edit(page, '"v": 1', '"v": 2')
    is_denied("Save", "Save changes")
    page.press("Copy to a new item")
    is_denied("Save")

    page.click(".tabs a", "PartiQL")
    page.press("Run")
    page.expect(KEYS, MARKUP)
    page.type(statement=f"DELETE FROM \"shop-orders\" WHERE pk = '{MARKUP}'")
    is_denied("Run", "Run it")

    page.open(keyed.server, "stream/shop-orders?from=oldest")
    page.expect("#records a", MARKUP)
    page.open(keyed.server, place("recovery", "shop-orders", time=time))
    is_denied("Restore")
    is_denied("Rewind", "Rewind table", "shop-orders")
    page.click(".tabs a", "Settings")
    page.type(index_name="by_v", index_partition="v")
    is_denied("Add index")
    is_denied("Turn off", "Turn off")
    is_denied("Delete table", "Delete table", "shop-orders")
    page.open(keyed.server, "new")
    page.type(name="shop-new", partition="pk")
    is_denied("Create table")
    assert state() == before


def test_the_stream_goes_on_through_a_split(page, keyed):
    keyed.sign_in(page, "stream/bank-accounts", "--role", "read-only")
    page.expect("#records", "No changes yet.")
    keyed.run("put", "bank-accounts", '{"pk": "a", "v": 1}')
    keyed.run("split", 1)
    keyed.run("put", "bank-accounts", '{"pk": "a", "v": 2}')
    page.expect("#records ins", "2", "1")
    page.click(".pills a", "From the oldest")
    page.expect("#records ins", "2", "1")


def test_a_read_waits_for_the_router_and_a_write_does_not(page, keyed):
    keyed.sign_in(page, "settings/shop-orders", "--role", "read-write")
    page.click(".tabs a", "PartiQL")
    keyed.server.stop()
    try:
        page.type(statement=f"DELETE FROM \"shop-orders\" WHERE pk = '{MARKUP}'")
        page.press("Run")
        page.agree("Run it")
        page.expect_among("#items", "The change may or may not have been made.")
        page.click(".tabs a", "Items")
        page.expect(".notice", "The router does not answer. Trying again…")
    finally:
        keyed.server.start()
    page.expect(KEYS, MARKUP)
