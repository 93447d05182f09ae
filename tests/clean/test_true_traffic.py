"""Chromium is driven through nginx on 127.0.0.1, and the views must be the pages that it was told to open."""

import json
import re
import subprocess
import time
from datetime import timedelta

import pytest
from playwright.sync_api import sync_playwright

import clickbraid as cb
from tests.read.test_servers import NGINX, free_port, send
from tests.report.conftest import CHROMIUM, QUIET
from tests.sessions.builders import SEARCH, START, address

pytestmark = pytest.mark.skipif(not (NGINX and CHROMIUM), reason="needs nginx and Chromium")

AGENT = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36"
COMBINED = '$remote_addr - - [$time_local] "$request" $status $body_bytes_sent "$http_referer" "$http_user_agent"'
HEADERS = ' "$http_sec_fetch_dest" "$http_sec_purpose" "$sent_http_content_type"'
PAUSE, PEOPLE = 30, 10

ROUTER = """<script>
const show = () => fetch('/api' + location.pathname + '.json');
onpopstate = show;
function go(route) { history.pushState(0, '', route); return show(); }
function sort() { history.replaceState(0, '', '?sort=date'); return show(); }
</script>"""
RULES = json.dumps({"prefetch": [{"urls": ["/sale", "/terms"]}]})
PAGES = {
    "home": "",
    "seeds": "<iframe src=/map></iframe>",
    "tools": "",
    "tags/node.js": "",
    "offers": f"<script type=speculationrules>{RULES}</script>",
    "sale": "",
    "terms": "",
    "map": "",
    "app": ROUTER,
    "scores": "<script>function poll() { return fetch('/unread?at=' + Date.now()); }</script>",
}


def write_site(folder):
    links = "".join(f'<a href="/{name}">{name}</a> ' for name in PAGES)
    head = "<!doctype html><link rel=icon href=data:,><link rel=stylesheet href=/site.css>"
    files = {name: f"{head}{links}<img src=/{name}.png>{body}<p>{'Words. ' * 500}" for name, body in PAGES.items()}
    files |= {"site.css": "body { background: url(/paper.png) }", "unread": "0"}
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True, parents=True)
        (folder / name).write_text(text)


def browse(context, site, log):
    """Yields after each thing that the person does: the page that it shows them, or None if it shows no new one."""

    def click(tab, name):
        tab.click(f'a[href="/{name}"]')
        tab.wait_for_url(f"{site}/{name}")
        return f"/{name}"

    tab = context.new_page()
    tab.goto(f"{site}/home", referer=SEARCH.replace("https", "http"))
    yield "/home"
    yield click(tab, "seeds")
    tab.reload()
    yield "/seeds"
    yield click(tab, "tags/node.js")
    yield click(tab, "tools")
    tab.go_back()  # From the browser's cache, so it is for path completion to find.
    yield None
    with context.expect_page() as opened:
        tab.click('a[href="/scores"]', button="middle")
    scores = opened.value
    scores.wait_for_url(f"{site}/scores")
    yield "/scores"
    click(tab, "offers")
    for _ in range(200):  # The browser prefetches when it is idle.
        if all(f"GET {page} " in log.read_text() for page in ("/sale", "/terms")):
            break
        tab.wait_for_timeout(50)
    yield "/offers"
    scores.evaluate("poll()")
    yield None
    yield click(tab, "sale")
    for _ in range(5):
        scores.evaluate("poll()")
        yield None
    yield click(tab, "app")
    for route in ("inbox", "letter"):
        tab.evaluate(f"go('/app/{route}')")
        yield f"/app/{route}"
    with tab.expect_response("**/inbox.json"):
        tab.go_back()
    yield "/app/inbox"
    tab.evaluate("sort()")
    yield None
    scores.evaluate("poll()")
    yield None


def lines_once_quiet(log):
    lines = None
    while lines != (lines := log.read_text().splitlines()):
        time.sleep(0.05)
    return lines


@pytest.fixture(scope="module")
def visit(tmp_path_factory):
    """The pages that were shown, and each line of the log with the number of the action that caused it."""
    folder, port = tmp_path_factory.mktemp("site"), free_port()
    write_site(folder / "root")
    settings = [f"{kind}_temp_path temp;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")]
    settings += [f"log_format full '{COMBINED}{HEADERS}'; access_log access.log full;"]
    settings += ["types { text/css css; image/png png; application/json json; } default_type text/html;"]
    places = r"root root; location ~ \.png$ { empty_gif; } location /api/ { return 200 '{}'; }"
    main = "daemon off; master_process off; pid pid; error_log stderr; events {}"
    config = folder / "nginx.conf"
    config.write_text(f"{main} http {{ {' '.join(settings)} server {{ listen 127.0.0.1:{port}; {places} }} }}")
    shown, lines, log = [], [], folder / "access.log"
    with subprocess.Popen([NGINX, "-p", folder, "-c", config, "-e", "stderr"]) as nginx, sync_playwright() as driver:
        try:
            send(port, b"HEAD /home HTTP/1.0\r\n\r\n")
            context = driver.chromium.launch_persistent_context(
                folder / "profile", executable_path=CHROMIUM, args=[*QUIET, f"--user-agent={AGENT}"]
            )
            for action, page in enumerate(browse(context, f"http://127.0.0.1:{port}", log)):
                shown += [page] if page else []
                lines += [(action, line) for line in lines_once_quiet(log)[len(lines) :]]
            context.close()
        finally:
            nginx.terminate()
    return shown, lines


@pytest.mark.parametrize("headers", ["", HEADERS], ids=["combined", "with headers"])
def test_the_views_are_what_the_browser_showed(visit, headers, tmp_path):
    """The visit is slowed to a reader's pace, and made by several people."""
    shown, lines = visit
    with (tmp_path / "access.log").open("w") as log:
        for person in range(PEOPLE):
            for action, line in lines:
                stamp = START + timedelta(hours=person, seconds=action * PAUSE + action**2 % 3)
                line = re.sub(r"^[^]]*", f"{address(person)} - - [{stamp:%d/%b/%Y:%H:%M:%S %z}", line)
                print(line if headers else re.sub(r'( "[^"]*"){3}$', "", line), file=log)
    views = cb.sessionize(cb.read_log(tmp_path / "access.log", log_format=COMBINED + headers).requests)
    assert views.group_by("session").agg("page")["page"].to_list() == [shown] * PEOPLE
