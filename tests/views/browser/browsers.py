"""Starting Chromium and Firefox, for the tests and benchmarks of the page."""

import os
import shutil
from contextlib import contextmanager

from selenium import webdriver

# For each browser: the names of its program, and that of its driver.
PROGRAMS = {
    "chromium": (("chromium", "chromium-browser", "google-chrome"), "chromedriver"),
    "firefox": (("firefox-esr", "firefox"), "geckodriver"),
}
CHROMIUM_FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-sync
    --disable-background-networking --disable-component-update --disable-dev-shm-usage"""
# geckodriver turns off updates, telemetry and most else that would use the network.
FIREFOX_OFFLINE = {
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "dom.push.connection.enabled": False,
    "media.gmp-manager.updateEnabled": False,
}


def find(name):
    """The paths of a browser and of its driver, if both are on PATH."""
    programs, driver = PROGRAMS[name]
    paths = next(filter(None, map(shutil.which, programs)), None), shutil.which(driver)
    return paths if all(paths) else None


@contextmanager
def start(name, downloads):
    """With both paths given, Selenium downloads nothing."""
    program, driver = find(name)
    if name == "chromium":
        options = webdriver.ChromeOptions()
        root = hasattr(os, "geteuid") and os.geteuid() == 0
        for flag in CHROMIUM_FLAGS.split() + (["--no-sandbox"] if root else []):
            options.add_argument(flag)
        saving = {
            "download.default_directory": str(downloads),
            "profile.default_content_setting_values.automatic_downloads": 1,
        }
        options.add_experimental_option("prefs", saving)
        browser, service = webdriver.Chrome, webdriver.ChromeService(driver)
    else:
        options = webdriver.FirefoxOptions()
        options.add_argument("-headless")
        saving = {"browser.download.folderList": 2, "browser.download.dir": str(downloads)}
        saving["browser.download.alwaysOpenPanel"] = False
        for preference, value in (FIREFOX_OFFLINE | saving).items():
            options.set_preference(preference, value)
        browser, service = webdriver.Firefox, webdriver.FirefoxService(driver)
    options.binary_location, options.enable_bidi = program, True
    with browser(options, service) as session:
        yield session
        session.close()  # or else Selenium may wait ten seconds for its socket to notice the end


def resize(driver, width, height):
    """The page's own size, which can be less than a window's least."""
    size = {"width": width, "height": height}
    driver.browsing_context.set_viewport(context=driver.current_window_handle, viewport=size)
