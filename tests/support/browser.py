"""A flame graph in headless Chromium, driven by real pointer and key events."""

import os
import shutil
from contextlib import contextmanager

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from support.processes import wait_for

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update",
         "--disable-dev-shm-usage", "--window-size=1400,900"]

# The canvas has no elements, so the page is asked where it has drawn a frame.
FIND_FRAME = """
const node = graph.rows.flat().find(each => each.text === arguments[0]);
if (!node)
    return null;
const box = graph.boxOf(node), canvas = graph.canvas.getBoundingClientRect();
const [x, y] = [box.x + box.width - 3, box.y + 2].map(each => Math.floor(each * devicePixelRatio));
return {x: canvas.x + box.x + box.width / 2, y: canvas.y + box.y + box.height / 2,
        share: box.width / canvas.width, depth: node.depth,
        colour: [...graph.canvas.getContext('2d').getImageData(x, y, 1, 1).data]};
"""


class Browser:
    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self.driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")),
                                       options=options)
        self.run = self.driver.execute_script

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.driver.quit()

    def open(self, url):
        self.driver.get("about:blank")
        self.driver.get(url)
        self.settle()

    def settle(self):
        wait_for(lambda: self.find("#graph").get_attribute("aria-busy") == "false",
                 "the graph to be drawn", timeout=30)

    @contextmanager
    def loading(self):
        """Waits for the page to be loaded anew."""
        self.run("window.isOld = true")
        yield
        wait_for(lambda: self.run("return !window.isOld && document.readyState === 'complete'"),
                 "the page to load")
        self.settle()

    def errors(self):
        return [entry["message"] for entry in self.driver.get_log("browser")
                if entry["level"] == "SEVERE"]

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def text(self, selector):
        return " ".join(self.find(selector).text.split())

    def frame(self, name):
        """Where the topmost frame of that name is, and its colour; None if it is not drawn."""
        return self.run(FIND_FRAME, name)

    def point_at(self, name, click=False):
        frame = self.frame(name)
        assert frame, f"no frame is called {name}"
        actions = ActionBuilder(self.driver, duration=0)
        actions.pointer_action.move_to_location(round(frame["x"]), round(frame["y"]))
        if click:
            actions.pointer_action.click()
        actions.perform()
        self.settle()

    def click(self, selector):
        self.find(selector).click()
        self.settle()

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()
        self.settle()

    def table(self, selector="#rows"):
        return self.run("return [...document.querySelectorAll(arguments[0] + ' tr')]"
                        ".map(row => [...row.cells].map(cell => cell.textContent))", selector)

    def back(self):
        """To an earlier state of the same page."""
        self.driver.execute_async_script(
            "addEventListener('popstate', () => arguments[0]()); history.back()")
        self.settle()

    def place_in(self, chart, across, down=0.5):
        """The point of the window that is at those fractions of the chart."""
        box = self.run("return arguments[0].getBoundingClientRect()", self.find(chart))
        return round(box["x"] + across * box["width"]), round(box["y"] + down * box["height"])

    def colour_in(self, chart, across, down=0.5):
        return self.run("const [canvas, x, y] = arguments; return [...canvas.getContext('2d')"
                        ".getImageData(x * canvas.width, y * canvas.height, 1, 1).data]",
                        self.find(chart), across, down)

    def drag(self, start, end, shift=False):
        if shift:
            webdriver.ActionChains(self.driver).key_down(Keys.SHIFT).perform()
        actions = ActionBuilder(self.driver, duration=0)
        pointer = actions.pointer_action.move_to_location(*start).pointer_down()
        pointer.move_to_location(*end).pointer_up()
        actions.perform()
        actions.clear_actions()
        self.settle()

    def prefer(self, scheme):
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})
