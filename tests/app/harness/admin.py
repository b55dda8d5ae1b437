"""A researcher who operates the admin pages of a running server in a browser."""

from selenium.webdriver import Keys

from babblelab.app.research.accounts import add_account
from tests.app.harness.browsers import BrowserPage
from tests.app.harness.clients import PASSWORD


class AdminPage(BrowserPage):
    """Creates the account `lab` in `home`, and logs in to the server at `url`."""

    def __init__(self, driver, home, url):
        super().__init__(driver)
        self.url = url
        add_account(home, "lab", PASSWORD)
        self.open_path("/login")
        self.fill_fields(name="lab", password=PASSWORD + Keys.ENTER)
        self.find_control("Log out")

    def open_path(self, path):
        self.driver.get(f"{self.url}/admin{path}")

    def fetch_path(self, url):
        """Request `url` with the browser's cookies, and return the status code and the body."""
        script = "return fetch(arguments[0]).then(async (reply) => [reply.status, await reply.text()])"
        return tuple(self.driver.execute_script(script, url))

    def wait_for_download(self):
        """Wait for the current job, and return the file name and the URL of its output."""
        link = self.wait_for_script("$('#download')")
        return link.text.removeprefix("Download "), link.get_attribute("href")
