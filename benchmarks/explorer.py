"""How quickly the explorer answers a click, and how the server bears load.

    python -m benchmarks.explorer [clicks] [rate] [load]

Each model is served by the command itself, in a process of its own. A click is timed within the page, until
the frame with the new bars is painted. The clients share the machine with the server, so the rate is also
given by the server's own processor time.
"""

import asyncio
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import psutil

import diffbayes as db
from tests.explorer.serving import TOKEN, chromium

NETWORKS = Path(os.environ.get("DIFFBAYES_DATA", "../shared/data"), "networks")
CLICKS = 30
CLIENTS = 100
LOAD_SECONDS = 60

# Enters a state that is still in doubt, so that the findings stay possible and bars move.
_CLICK = """async ([selector, n]) => {
    const root = document.querySelector("body > div").shadowRoot;
    const app = root.querySelector(".app");
    const open = [...root.querySelectorAll(selector)].filter(bar => bar.dataset.p > 0.001);
    const doubtful = open.filter(bar => bar.dataset.p < 0.999);
    const states = doubtful.length ? doubtful : open;
    const answered = new Promise(done => {
        const watch = new MutationObserver(() => app.ariaBusy === "false" && done(watch.disconnect()));
        watch.observe(app, {attributeFilter: ["aria-busy"]});
    });
    const start = performance.now();
    states[(7 * n) % states.length].click();
    await answered;
    await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
    return performance.now() - start;
}"""


@contextmanager
def running(*arguments):
    """The address that the command prints, and its process."""
    command = [sys.executable, "-m", "diffbayes", *map(str, arguments)]
    environment = os.environ | {"DIFFBAYES_TOKEN": TOKEN}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen(command, env=environment, **pipes) as process:
        try:
            yield process.stdout.readline().strip(), psutil.Process(process.pid)
        finally:
            process.terminate()


def time_clicks(page, label, selector=".card [data-p]"):
    times = []
    for n in range(CLICKS + 3):
        page.wait_for_timeout(150)  # as between a person's clicks
        times.append(page.evaluate(_CLICK, [selector, n]))
    times = sorted(times[3:])
    median = statistics.median(times)
    slow = times[int(0.9 * CLICKS)]
    print(f"click to bars, {label}: median {median:.0f} ms, nine in ten within {slow:.0f} ms", flush=True)


def opened(browser, url, label):
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    start = time.perf_counter()
    page.goto(url)
    page.wait_for_selector(".app[aria-busy=false]", timeout=120_000)
    print(f"opening {label}: {time.perf_counter() - start:.1f} s")
    return page


def clicks():
    with chromium() as browser, tempfile.TemporaryDirectory() as folder:
        with running("explore", NETWORKS / "hepar2.bif.gz", "--no-browser") as (url, _):
            time_clicks(opened(browser, url, "hepar2"), "hepar2")
        with running("explore", NETWORKS / "munin.bif.gz", "--no-browser") as (url, _):
            page = opened(browser, url, "munin")
            page.fill(".search input", "R_MED_ALLCV_EW")
            page.keyboard.press("Enter")
            page.get_by_role("button", name="Show all").click()
            time_clicks(page, "munin, close up")
            page.get_by_role("button", name="Clear").click()
            page.get_by_role("button", name="Fit").click()
            time_clicks(page, "munin, all 1,041 in view", ".panel .state[data-p]")
        file = Path(folder, "hepar2.html")
        command = [sys.executable, "-m", "diffbayes", "explore", NETWORKS / "hepar2.bif.gz", "-o", file]
        subprocess.run(command, check=True, capture_output=True)
        print(f"the file for hepar2: {file.stat().st_size / 1e6:.2f} MB")
        time_clicks(opened(browser, file.as_uri(), "that file"), "that file")


def request(path, body=None):
    text = "" if body is None else json.dumps(body)
    head = f"{'POST' if text else 'GET'} {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}"
    return f"{head}\r\nContent-Length: {len(text)}\r\n\r\n{text}".encode()


def queries(**more):
    """Each has five findings of a case that was drawn from alarm."""
    cases = db.Engine(db.load(NETWORKS / "alarm.bif.gz")).sample(500, seed=0).to_dict("records")
    rng = random.Random(0)
    return [request("/api/query", {"evidence": dict(rng.sample(list(c.items()), 5)), **more}) for c in cases]


async def client(port, requests, until):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    count = errors = 0
    while time.perf_counter() < until:
        writer.write(random.choice(requests))
        head = await reader.readuntil(b"\r\n\r\n")
        await reader.readexactly(int(head.partition(b"content-length: ")[2].partition(b"\r")[0]))
        count += 1
        errors += not head.startswith(b"HTTP/1.1 200")
    writer.close()
    return count, errors


def asked(url, requests, clients, seconds, meanwhile=None):
    """How many requests were answered, and how many of those with an error. A broken connection raises."""

    async def together():
        until = time.perf_counter() + seconds
        watching = meanwhile and asyncio.create_task(meanwhile())
        counts = await asyncio.gather(*(client(urlsplit(url).port, requests, until) for _ in range(clients)))
        if watching:
            watching.cancel()
        return [sum(column) for column in zip(*counts, strict=True)]

    return asyncio.run(together())


def rate():
    kinds = {
        "the empty route": [request("/api/health")],
        "queries for all 37 marginals": queries(),
        "queries for one": queries(targets=["LVFAILURE"]),
    }
    counts = dict.fromkeys(kinds, 0)
    spent = dict.fromkeys(kinds, 0.0)
    rounds = 5
    with running("serve", NETWORKS / "alarm.bif.gz", "--port", 0) as (url, server):
        for kind, requests in list(kinds.items()) * rounds:  # in turns, so that other load hits all alike
            before = sum(server.cpu_times()[:2])
            count, errors = asked(url, requests, 10, 1)
            assert not errors
            counts[kind] += count
            spent[kind] += sum(server.cpu_times()[:2]) - before
    empty = next(iter(kinds))
    for kind in kinds:
        share = counts[kind] / counts[empty]
        by_processor = share * spent[empty] / spent[kind]
        print(
            f"alarm, {kind}: {counts[kind] / rounds:,.0f} a second, {share:.0%} of the empty route's rate "
            f"({by_processor:.0%} by processor time, {1e6 * spent[kind] / counts[kind]:.0f} µs each)"
        )


def load():
    requests = queries()
    sizes = []
    with running("serve", NETWORKS / "alarm.bif.gz", "--port", 0) as (url, server):

        async def watch():
            while True:
                await asyncio.sleep(LOAD_SECONDS / 12.1)
                sizes.append(server.memory_info().rss / 1e6)

        count, errors = asked(url, requests, CLIENTS, LOAD_SECONDS, watch)
    print(f"{CLIENTS} clients for {LOAD_SECONDS} s: {count:,} answers, {errors} errors")
    print(f"the server's memory: {sizes[0]:.1f} MB after 5 s, and {sizes[-1]:.1f} MB at the end")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (clicks, rate, load)}
    for name in sys.argv[1:] or parts:
        parts[name]()
