"""The HTML around the bundled front end, whose source is in the repository's folder `web`."""

import base64
import hashlib
import json
from html import escape
from importlib.resources import files
from typing import Any

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="content-security-policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="referrer" content="no-referrer">
<link rel="icon" href="data:,">
<title>{title}</title>
<noscript>This page needs JavaScript.</noscript>
<script type="application/json" id="diffbayes-page">{content}</script>
<script type="module">{script}</script>
</html>
"""


def bundle() -> str:
    return files("diffbayes.explorer").joinpath("static/explorer.js").read_text("utf-8")


def served_page() -> str:
    return _page("diffbayes", None, "'self'")


def standing_page(title: str, content: dict[str, Any]) -> str:
    return _page(title, content, "'none'")


def _page(title: str, content: dict[str, Any] | None, connections: str) -> str:
    """The policy lets the browser run this one script, and fetch nothing from elsewhere."""
    script = bundle()
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; script-src 'sha256-{digest}'; connect-src {connections}; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )
    text = json.dumps(content, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    return _PAGE.format(policy=policy, title=escape(title), content=text, script=script)
