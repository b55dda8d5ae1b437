"""HTTP clients that act as a listener and as a researcher."""

import csv
import re

from werkzeug.test import Client as WerkzeugClient

from babblelab.app.rehearsal.rehearse import HttpReply, StudyClient
from babblelab.app.research import accounts, exports
from tests.app.harness.materials import identify_sound

PASSWORD = "correct horse battery"
DEFAULT_RESPONSE_FIELDS = {"plays": 1, "onset_ms": 1000, "offset_ms": 1100, "submit_ms": 2000}


class ListenerClient(StudyClient):
    """A listener whose `target` is a Flask application in this process, or the URL of a server.

    `replies` holds every HTTP response, and `progress` is the last trial state that the server sent.
    """

    def __init__(self, target):
        super().__init__(target if isinstance(target, str) else "http://127.0.0.1", retry_timeout_s=0)
        self.wsgi_client = None if isinstance(target, str) else WerkzeugClient(target, use_cookies=False)
        self.replies, self.progress = [], {}

    def send_attempt(self, method, path, body, headers):
        if self.wsgi_client:
            with self.wsgi_client.open(path, method=method, data=body, headers=headers) as response:
                reply = HttpReply(response.status_code, list(response.headers), response.data)
        else:
            reply = super().send_attempt(method, path, body, headers)
        self.replies.append(reply)
        return reply

    @property
    def text(self):
        """The body of the last HTTP response."""
        return self.replies[-1].body.decode()

    @property
    def current_step(self):
        """The step that a reload shows, or the final status."""
        self.open_page(self.page["address"])
        return self.page["step"] if self.page["status"] == "active" else self.page["status"]

    @property
    def trial_key(self):
        """The fields that identify the current trial in an event."""
        return {"step": self.page["step"], "position": self.progress["position"], "tab": self.progress["tab"]}

    def follow_link(self, link="/s/words"):
        self.open_page(link)
        return self

    def give_consent(self):
        self.submit_form(statement="1")
        return self

    def begin_block(self):
        self.progress = self.call_api(f"begin/{self.page['step']}", {})
        return self

    def report_plays(self, play_count):
        return self.post("play", self.trial_key | {"plays": play_count})

    def answer_trial(self, response=None, *, headphones=True, **fields):
        """Submit `response`, or by default the response of an ideal listener, and return it."""
        if response is None:
            response = identify_sound(self.fetch_sound(self.progress["position"]), headphones=headphones)
        event = self.trial_key | DEFAULT_RESPONSE_FIELDS | {"response": response} | fields
        self.progress = self.call_api("answer", event)
        return response

    def complete_block(self, response=None, **fields):
        """Answer the remaining trials of the current step, and return the responses."""
        self.begin_block()
        responses = []
        while "over" not in self.progress:
            responses.append(self.answer_trial(response, **fields))
        self.open_page(self.page["address"])
        return responses

    def collect_sounds(self, response):
        """Give `response` to each trial of the current step, and return the replies with their sounds."""
        self.begin_block()
        replies = []
        while "over" not in self.progress:
            self.fetch_sound(self.progress["position"])
            replies.append(self.replies[-1])
            self.answer_trial(response)
        return replies

    def finish_study(self, response=None, **fields):
        """Complete every remaining step."""
        while self.page["status"] == "active":
            if "total" in self.page:
                self.complete_block(response, **fields)
            else:
                self.give_consent()
        return self


class ResearcherClient:
    """A researcher's browser. `options` are passed to every request."""

    def __init__(self, app, **options):
        self.browser, self.options = app.test_client(), options

    @classmethod
    def create_logged_in(cls, app):
        """Create the account `lab`, and return a client that is logged in to it."""
        accounts.add_account(app.extensions["home"], "lab", PASSWORD)
        researcher = cls(app)
        researcher.log_in()
        return researcher

    def get(self, path):
        return self.browser.get(path, follow_redirects=True, buffered=True, **self.options)

    def post(self, path, form_path="/admin", **fields):
        """Post `fields` with the CSRF token of the page at `form_path`."""
        csrf_token = re.search(r'name="csrf_token" value="([^"]+)"', self.get(form_path).text)[1]
        data = fields | {"csrf_token": csrf_token}
        return self.browser.post(path, data=data, follow_redirects=True, buffered=True, **self.options)

    def log_in(self, name="lab", password=PASSWORD):
        return self.post("/admin/login", "/admin/login", name=name, password=password)


def read_export(home, study, table_name="responses", **options):
    """Export the study's `responses` or `listeners`, and return the rows as dictionaries."""
    path = home.directory.parent / f"{table_name}.csv"
    getattr(exports, f"export_{table_name}")(home, study, path, overwrite=True, **options)
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
