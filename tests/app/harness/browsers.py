"""Chromium and Firefox under Selenium, and page objects that operate them by keyboard."""

import json
import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from selenium import webdriver
from selenium.common.exceptions import WebDriverException
from selenium.webdriver import ActionChains, Keys

from babblelab.app.serving import running
from babblelab.app.session.participant import find_participant
from babblelab.app.studies.study import parse_step
from tests.app.harness.processes import IS_ROOT, require_program, wait_until

PAGE_TIMEOUT_S = 90
CHROMIUM_FLAGS = [
    *("headless", "disable-gpu", "disable-quic", "no-first-run"),
    *("disable-background-networking", "disable-component-update", "disable-sync"),
    *("use-fake-device-for-media-stream", "use-fake-ui-for-media-stream", "mute-audio"),
    "autoplay-policy=document-user-activation-required",
]
PHONE_METRICS = {"width": 320, "height": 640, "deviceScaleFactor": 1, "mobile": False}


def run_fast_server(home, port=0):
    """Run gunicorn with shortened headphone screens."""
    return running(home, port, workers=1, settings=Path(__file__).with_name("fast_gunicorn_config.py"))


@contextmanager
def open_chromium(microphone_path=None, profile_directory=None, extra_flags=()):
    """Start Chromium with the viewport of a small phone, and an autoplay policy as strict as Safari's."""
    options = webdriver.ChromeOptions()
    options.binary_location = require_program("chromium", "chromium-browser", "google-chrome")
    for flag in (*CHROMIUM_FLAGS, *extra_flags):
        options.add_argument(f"--{flag}")
    if microphone_path:
        options.add_argument(f"--use-file-for-fake-audio-capture={microphone_path}")
    if profile_directory:
        options.add_argument(f"--user-data-dir={profile_directory}")
    if IS_ROOT:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(require_program("chromedriver"))) as driver:
        driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", PHONE_METRICS)
        yield driver


@contextmanager
def open_firefox():
    """Start Firefox with a PulseAudio null sink, because it plays nothing without an audio device."""
    options = webdriver.FirefoxOptions()
    options.binary_location = str(Path(require_program("firefox-esr", "firefox")).resolve())
    options.add_argument("-headless")
    options.set_preference("media.autoplay.default", 1)
    geckodriver, pulseaudio = require_program("geckodriver"), require_program("pulseaudio")
    with tempfile.TemporaryDirectory() as directory:
        socket_path = Path(directory, "pulse.sock")
        environment = os.environ | {
            "HOME": directory,
            "XDG_RUNTIME_DIR": directory,
            "PULSE_SERVER": f"unix:{socket_path}",
        }
        modules = [
            "module-null-sink norewinds=1",  # with rewinds, each page's audio takes up to 2 s to start
            f"module-native-protocol-unix socket={socket_path} auth-anonymous=1",
        ]
        command = [pulseaudio, "-n", "--exit-idle-time=-1", *(f"--load={module}" for module in modules)]
        with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as audio_server:
            try:
                wait_until(socket_path.exists)
                service = webdriver.FirefoxService(geckodriver, env=environment)
                with webdriver.Firefox(options, service) as driver:
                    yield driver
            finally:
                audio_server.terminate()


class BrowserPage:
    """A page object that waits for each control, and operates it by keyboard."""

    def __init__(self, driver):
        self.driver = driver

    def wait_for_script(self, expression):
        """Wait until the JavaScript `expression` is truthy, and return its value. `$` is querySelector."""

        def evaluate_expression():
            try:
                return self.driver.execute_script(
                    f"const $ = (selector) => document.querySelector(selector); return {expression}"
                )
            except WebDriverException:  # a navigation is in progress
                return None

        try:
            return wait_until(evaluate_expression, PAGE_TIMEOUT_S)
        except AssertionError:
            page_text = self.driver.find_element("tag name", "body").text
            raise AssertionError(f"Timed out waiting for {expression} on the page: {page_text}") from None

    def find_control(self, label):
        """Wait for a visible, enabled control whose text starts with `label`, and return it."""
        return self.wait_for_script(
            "document.readyState === 'complete' && "
            "[...document.querySelectorAll('button, a, label, summary')].find((element) => "
            f"element.textContent.trim().startsWith({json.dumps(label)}) && "
            "element.checkVisibility() && element.ariaDisabled !== 'true')"
        )

    def press_button(self, label):
        self.find_control(label).send_keys(Keys.ENTER)

    def check_option(self, label):
        self.find_control(label).find_element("tag name", "input").send_keys(Keys.SPACE)

    def fill_fields(self, **fields):
        for name, value in fields.items():
            self.wait_for_script(f"$('[name=\"{name}\"]')").send_keys(value)

    def type_keys(self, *keys):
        """Send `keys` to the focused element."""
        ActionChains(self.driver).send_keys(*keys).perform()

    def wait_for_text(self, text):
        return self.wait_for_script(f"document.body.innerText.includes({json.dumps(text)})")

    def is_accessible(self):
        """Return whether every visible control has an accessible name, and the page fits the viewport."""
        controls = self.driver.execute_script(
            "return [...document.querySelectorAll('button, a, input, select, textarea')]"
            ".filter((element) => element.checkVisibility())"
        )
        fits_viewport = self.driver.execute_script(
            "return document.documentElement.scrollWidth <= innerWidth"
        )
        return fits_viewport and all(control.accessible_name for control in controls)


class BrowserListener(BrowserPage):
    """A listener who reads the correct responses of non-adaptive tasks from the database."""

    def __init__(self, driver, home, study):
        super().__init__(driver)
        self.home, self.study = home, study

    @property
    def participant(self):
        """The participant whose cookie the browser holds."""
        code = self.driver.get_cookie("listener")["value"].split(".")[1]
        with self.home.database.open_connection() as connection:
            return find_participant(connection, code)

    def wait_for_step(self, step):
        self.wait_for_script(f"$('#step').dataset.step === '{step}' && document.readyState === 'complete'")
        assert self.is_accessible()

    def give_consent(self):
        self.wait_for_step("consent")
        for statement in self.study.settings.consent.statements:
            self.check_option(statement)
        self.press_button("I agree")

    def set_volume(self):
        self.press_button("Play the noise")
        self.press_button("Continue")

    def wait_for_trial(self, trial_number):
        """Wait until the trial with this 1-based number accepts a response."""
        is_shown = f"$('#count').textContent.startsWith('{trial_number} of') && !$('#trial').hidden"
        return self.wait_for_script(f"{is_shown} && $('[data-response-control]').ariaDisabled === 'false'")

    def answer_trial(self, position, block=None):
        """Give the correct response to the trial at `position`, once it has played."""
        trial = (block or self.participant.build_current_block(self.study)).build_trial(position, history=[])
        self.wait_for_trial(position + 1)
        assert position or self.is_accessible()
        if trial.choices:
            query = f"[...$('#choices').children].find((button) => button.textContent === '{trial.target}')"
            self.wait_for_script(query).send_keys(Keys.ENTER)
        else:
            self.type_keys(trial.target, Keys.ENTER)

    def answer_remaining_trials(self, start_position=0):
        block, break_interval = (
            self.participant.build_current_block(self.study),
            self.study.settings.test.break_every,
        )
        has_breaks = parse_step(block.step).stage == "test"
        for position in range(start_position, block.trial_count):
            if has_breaks and position > start_position and position % break_interval == 0:
                self.press_button("Carry on")
            self.answer_trial(position, block)

    def complete_block(self, step):
        self.wait_for_step(step)
        self.press_button("Start")
        self.answer_remaining_trials()

    def read_completion_code(self):
        return self.wait_for_script("$('#code')?.textContent")
