"""The explorer's page, as a user works it."""

import json

import pytest

_BARS = """cards => cards.map(card => [
    card.dataset.name,
    [...card.querySelectorAll("[data-p]")].map(bar => [bar.dataset.state, Number(bar.dataset.p)]),
])"""


class Explorer:
    def __init__(self, page, client=None):
        self.page = page
        self.client = client

    def settled(self):
        """Once every edit is made and every answer is shown."""
        self.page.locator(".app[aria-busy=false]:not(:has([aria-busy=true]))").wait_for()
        self.page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        self.page.locator(".app[aria-busy=false]:not(:has([aria-busy=true]))").wait_for()
        return self

    def card(self, name):
        return self.page.locator(f".card[data-name={json.dumps(name, ensure_ascii=False)}]")

    def click(self, name, state, *modifiers):
        self.card(name).locator(f"[data-state={json.dumps(state)}]").click(modifiers=modifiers)
        self.settled()

    def choose(self, name):
        self.card(name).locator(".heading").click()
        self.settled()

    def press(self, button):
        self.page.get_by_role("button", name=button, exact=True).first.click()
        self.settled()

    def keys(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settled()

    def fill(self, label, text):
        field = self.page.get_by_label(label, exact=True).first
        field.fill(text)
        field.press("Enter")
        self.settled()

    def text(self, selector):
        return " ".join(self.page.locator(selector).first.inner_text().split())

    def figures(self, name, value):
        """The rows of a list that have the attribute data-`name`, in order, with their data-`value`."""
        read = f"rows => rows.map(row => [row.dataset.{name}, Number(row.dataset.{value})])"
        return dict(self.page.locator(f"[data-{name}]").evaluate_all(read))

    def number(self, name, within=None):
        found = (within or self.page).locator(f"[data-{name}]").first
        return float(found.get_attribute(f"data-{name}"))

    def assert_shows(self, posterior, name=str, tolerance=1e-9):
        bars = {v: dict(own) for v, own in self.page.locator(".card").evaluate_all(_BARS) if own}
        assert bars
        for v, shown in bars.items():
            expected = {str(state): p for state, p in posterior[name(v)].items()}
            assert shown == pytest.approx({s: expected[s] for s in shown}, rel=tolerance, abs=1e-12), v
