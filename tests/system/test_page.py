"""The status page in headless Chromium. Screenshots are left in each test's folder."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest
from playwright.sync_api import Browser, Page, sync_playwright

from lab.process import run
from system.project import ROOT
from system.servers import Server, example, serve, wait_for
from system.tenants import make_pod, scratch_cgroup, spin_in

# The weakest contrast of any text with the colour behind it, as WCAG defines it.
LEAST_CONTRAST = """() => {
  const light = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(v => v / 255)
    .map(v => v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4)
    .reduce((sum, v, i) => sum + v * [0.2126, 0.7152, 0.0722][i], 0.05);
  const behind = e => getComputedStyle(e).backgroundColor == 'rgba(0, 0, 0, 0)'
    ? behind(e.parentElement) : getComputedStyle(e).backgroundColor;
  return Math.min(...[...document.querySelectorAll('body *')]
    .filter(e => [...e.childNodes].some(n => n.nodeType == 3 && n.data.trim()))
    .map(e => light(getComputedStyle(e).color) / light(behind(e)))
    .map(ratio => Math.max(ratio, 1 / ratio)));
}"""


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    run(ROOT / "tests/system/setup", "chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def visit(browser: Browser, server: Server, folder: Path) -> Page:
    """Open the page, and check what must hold for any machine."""
    page, url, events = browser.new_page(), f"http://{server.address}/", []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.goto(url)
    for scheme, width in (("dark", 380), ("dark", 1400), ("light", 1400)):
        page.emulate_media(color_scheme="dark" if scheme == "dark" else "light")
        page.set_viewport_size({"width": width, "height": 900})
        page.screenshot(path=folder / f"{scheme}-{width}.png")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(LEAST_CONTRAST) >= 4.5
    assert set(events) == {url}
    assert page.locator("script, img, iframe").count() == 0
    return page


def test_the_demo_is_drawn_as_it_is_built(browser: Browser, tmp_path: Path) -> None:
    with serve([example("demo")]) as demo:
        wait_for(lambda: demo.get("/").count("high cross-CCX") == 4, "the episode")
        page = visit(browser, demo, tmp_path)
        ratios = demo.scrape().by("category", "uarch_socket_topdown_ratio", socket="0")
        assert page.get_by_text("SIMULATED", exact=True).is_visible()
        assert page.locator(".socket").count() == 2
        assert page.locator(".socket").first.locator(".cache").count() == 8
        assert page.locator(".cache").first.locator(".core").count() == 2
        marked = page.locator(".cache h4", has_text="high cross-CCX").all_inner_texts()
        assert [title.split()[2] for title in marked] == ["0", "2", "16", "18"]

        bar = page.locator(".socket > .stack").first
        widths = bar.evaluate("b => [...b.children].map(e => e.offsetWidth / b.offsetWidth)")
        assert widths == pytest.approx(list(ratios.values()), abs=0.04)
        textures = bar.evaluate(
            "b => [...b.children].map(e => getComputedStyle(e).backgroundImage)"
        )
        assert len(set(textures)) == 5
        assert page.locator("figure", has_text="local_dram").locator("path").first.is_visible()
        assert "shop/inventory-0/store" in page.locator("#cgroups").inner_text()


def test_384_cpus_fit_the_page(browser: Browser, tmp_path: Path) -> None:
    with serve([example("large-host")]) as host:
        page = visit(browser, host, tmp_path)
        assert [page.locator(kind).count() for kind in (".cache", ".core")] == [24, 192]
        assert page.evaluate("document.documentElement.scrollHeight") < 3 * 900


def test_hostile_names_on_this_machine_stay_text(
    browser: Browser, binary: Path, tmp_path: Path
) -> None:
    name = '"><img src=x onerror=alert(1)><script>alert(2)' + "w" * 150
    with scratch_cgroup() as top:
        spin_in(top / name)
        make_pod(top, tmp_path, b"<b>p\xff_<i>n_'c&amp;")
        with serve([str(binary), f"--path.container-logs={tmp_path}"]) as exporter:
            page = visit(browser, exporter, tmp_path)
            names = page.locator("#cgroups bdi").all_inner_texts()
            assert {f"/{top.name}/{name}", "<i>n/<b>p\\xff/'c&amp;"} <= set(names)
            assert "✓ software" in page.locator("#health").inner_text()
            cores = exporter.scrape().select("uarch_core_cpus")
            assert page.locator(".core").count() == len(cores) <= (os.cpu_count() or 0)
