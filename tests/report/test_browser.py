"""The report as a person meets it: opened from a file in a real browser."""

import json
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from clickbraid.report import notebook_html, render_report
from clickbraid.summary.records import Example, ExampleView
from tests.report.summaries import MARKUP, SHAPES, compared, marked_up, replace, summary_of
from tests.summary.builders import shop_summary

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
OPEN_EVERYTHING = "document.querySelectorAll('details').forEach(details => details.open = true)"

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def show(browser, tmp_path):
    """Open a document, and fail the test if it complains or asks for anything but itself."""
    file, complaints, requests = tmp_path / "report.html", [], []
    page = browser.new_page(offline=True)
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.on("request", lambda request: requests.append(request.url))

    def open_document(html):
        file.write_text(html, encoding="utf-8")
        page.goto(file.as_uri())
        return page

    yield open_document
    page.close()
    assert complaints == []
    assert requests == [file.as_uri()]


def numbers(locator):
    return [int(text.split()[0].replace(",", "").replace("−", "-")) for text in locator.all_text_contents()]


def style(locator, name):
    return locator.evaluate("(element, name) => getComputedStyle(element)[name]", name)


def test_figures_are_those_of_summary_json(show, shop_result, tmp_path):
    shop_result.save(tmp_path / "result")
    page = show((tmp_path / "result" / "report.html").read_text(encoding="utf-8"))
    stored = json.loads((tmp_path / "result" / "summary.json").read_bytes())
    for total in ("sessions", "visitors", "views"):
        assert numbers(page.locator(f"#{total}")) == [stored[total]]
    stored["clusters"].sort(key=lambda cluster: (cluster["name"] == "One-page visits", -cluster["sessions"]))
    assert page.locator(".card h3").all_inner_texts() == [cluster["name"] for cluster in stored["clusters"]]
    assert numbers(page.locator(".card .count")) == [cluster["sessions"] for cluster in stored["clusters"]]
    shares = [float(text.rstrip("%")) / 100 for text in page.locator(".card .share").all_inner_texts()]
    assert shares == pytest.approx([cluster["share"] for cluster in stored["clusters"]], abs=0.005)
    lines, *removed, views = numbers(page.locator("#ledger th + td + td"))
    assert (lines, lines + sum(removed), views) == (stored["lines"], views, stored["views"])


def test_a_card_opens_its_cluster_and_leads_on_to_its_flows(show):
    page, cluster = show(render_report(shop_summary())), shop_summary().clusters[2]
    kind = page.locator("#kind-2")
    expect(kind.locator(".funnel")).to_be_hidden()
    page.locator("#card-2").click()
    expect(kind.locator(".funnel")).to_be_in_viewport()
    assert numbers(kind.locator(".reached small")) == [step.reached for step in cluster.steps]
    assert numbers(kind.locator(".leaving small")) == [step.stopped for step in cluster.steps]
    assert numbers(kind.locator(".leaving + td small")) == [step.left for step in cluster.steps]
    kind.locator(".knot .chip").first.hover()
    expect(page.locator("#tip")).to_have_text(cluster.typical[0].views[0].page)

    kind.locator("#flow-2 > summary").click()
    expect(page.locator("#flow-2 .sankey").first).to_be_visible()
    assert sum(numbers(page.locator("#flow-2 .column").first.locator("small"))) == cluster.sessions


def test_strands_branch_and_inferred_steps_look_it(show):
    steps = [("/", 0, False), ("/a", 1, False), ("/b", 0, False), ("/", 0, True)]
    example = Example(1, [ExampleView(page, page, strand, inferred, None) for page, strand, inferred in steps], 0)
    summary = summary_of({"/ /a /b": 3})
    summary = replace(summary, clusters=[replace(summary.clusters[0], typical=[example], borderline=[])])
    page = show(render_report(summary))
    page.evaluate(OPEN_EVERYTHING)
    chips = page.locator(".knot .chip").all()
    first, branch, third, inferred = (chip.bounding_box()["y"] for chip in chips)
    assert branch > first == third == inferred
    assert [style(chip, "outlineStyle") for chip in chips] == ["none", "none", "none", "dashed"]


def test_the_keyboard_is_enough(show):
    page = show(render_report(shop_summary()))
    page.locator("#card-1 a").press("Enter")
    expect(page.locator("#kind-1 .funnel")).to_be_visible()
    page.locator("#flow-1 > summary").press("Enter")
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowDown")
    expect(page.locator("#tip")).to_contain_text(page.locator("#flow-1 .box span").first.inner_text())
    assert page.locator("#flow-1 .lit").count() > 0


def test_markup_in_names_stays_text(show):
    page = show(render_report(marked_up()))
    page.evaluate(OPEN_EVERYTHING)
    page.locator(".knot .chip").first.hover()
    expect(page.locator("#tip")).to_have_text(MARKUP[0])
    expect(page.locator("#card-0 h3")).to_contain_text(MARKUP[1])
    assert page.evaluate("window.alive") is None
    assert page.locator("img, u, [onload], [onerror]").count() == 0
    assert page.locator("script").count() == 1


@pytest.mark.parametrize("shape", SHAPES)
def test_nothing_is_wider_than_a_phone(show, shape):
    page = show(render_report(shape()))
    page.set_viewport_size({"width": 360, "height": 700})
    page.evaluate(OPEN_EVERYTHING)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_print_is_light_and_shows_every_cluster(show):
    page = show(render_report(compared()))
    light_ink = style(page.locator("h1"), "color")
    page.emulate_media(color_scheme="dark")
    assert style(page.locator("h1"), "color") != light_ink
    page.emulate_media(media="print")
    assert style(page.locator("h1"), "color") == light_ink
    assert page.locator(".funnel").last.evaluate("funnel => funnel.checkVisibility()")


def test_a_notebook_keeps_its_own_style(show):
    page = show(f"<meta charset='utf-8'><p id='own' class='card'>Text</p>{notebook_html(compared())}")
    assert style(page.locator("#own"), "display") == "block"
    assert style(page.locator("#own"), "marginTop") != "0px"
    assert style(page.locator("#card-0"), "display") == "flex"
    assert page.locator("script, a").count() == 0
