import os
import shutil

import pytest

import gaitgen_ext as gg

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--window-size=1200,900",
    "--force-prefers-reduced-motion",  # players start paused, which leaves the processor to the test
]


@pytest.fixture(scope="session")
def chromium():
    webdriver = pytest.importorskip("selenium.webdriver")
    binary, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not binary or not driver:
        pytest.skip("chromium and chromedriver are not both on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = binary
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in [*FLAGS, "--no-sandbox"] if is_root else FLAGS:
        options.add_argument(flag)
    # Given the driver's path, selenium looks for no download.
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as session:
        yield session


@pytest.fixture
def browser(chromium):
    """Headless Chromium. A script error, or an attempt to load anything, fails the test."""
    yield chromium
    errors = chromium.get_log("browser")
    chromium.get("about:blank")
    assert not errors


@pytest.fixture(params=[(1280, 720), (375, 740)], ids=["desktop", "phone"])
def screen(browser, request):
    """Sets the size of the window. Returns whether everything under a selector lies within it."""
    width, height = request.param
    metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < height}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    script = """
        const boxes = [...document.querySelectorAll(arguments[0])].map((one) => one.getBoundingClientRect());
        return boxes.length > 0 && document.documentElement.scrollWidth <= arguments[1]
            && boxes.every((box) => box.top >= 0 && box.right <= arguments[1] && box.bottom <= arguments[2]);
    """
    yield lambda selector: browser.execute_script(script, selector, width, height)
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


@pytest.fixture
def pictures(browser):
    """Returns what each canvas under a selector shows."""
    script = "return [...document.querySelectorAll(arguments[0] + ' canvas')].map((canvas) => canvas.toDataURL())"
    return lambda selector="": browser.execute_script(script, selector)


@pytest.fixture(scope="session")
def untrained_run(cohort, tmp_path_factory):
    """A few steps teach this model nothing, as it starts from no template."""
    return gg.train(cohort, tmp_path_factory.mktemp("untrained_run"), "gaitgen", "tiny")
