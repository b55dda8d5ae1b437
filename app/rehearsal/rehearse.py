"""Running concurrent simulated listeners against a server, to test a design or to measure it under load.

A simulated listener downloads the audio but does not analyse it. It rebuilds each trial from the database,
and the trial's task generates the response.
"""

import html
import json
import random
import re
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import urlencode, urlsplit

import numpy as np

from babblelab.app.home import Home
from babblelab.app.research.lifecycle import delete_listeners
from babblelab.app.resource_limits import raise_open_file_limit
from babblelab.app.session.participant import StaleStepError, find_participant
from babblelab.app.session.trials import load_block
from babblelab.app.sounds.wav import render_calibration_noise
from babblelab.app.studies.settings import Question
from babblelab.app.studies.study import FIRST_STEPS, Study, load_revision
from babblelab.app.tasks.base import ListeningTrial, PastResponse, build_past_response
from babblelab.app.tickets import ticket_path
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.progress import track_progress

PAGE_DATA_PATTERN = re.compile(r'data-(address|step|status|token|total)="([^"]*)"')
SOCKET_TIMEOUT_S = 30
RETRY_DELAY_S = 0.2

MAX_LISTENER_COUNT = 2000
REPLAY_PROBABILITY = 0.2
SCREEN_TRIAL_DURATION_MS = 5000
RESPONSE_DELAY_RANGE_MS = (400, 2000)  # from the offset of the sound
RECORDING_LEVEL_RMS = 0.05


class RehearsalError(Exception):
    """The server rejected a valid request, or was unavailable for longer than the retry timeout."""


@dataclass(frozen=True)
class HttpReply:
    """A complete HTTP response."""

    status: int
    headers: list[tuple[str, str]]
    body: bytes

    def get_header_values(self, name: str) -> list[str]:
        """Return every value of the header with the lowercase `name`."""
        return [value for key, value in self.headers if key.lower() == name]


class StudyClient:
    """One browser's connection to the server at `url`.

    Attributes:
        retry_timeout_s: The time for which a request is retried after a network error or a 5xx status.
        cookies: The cookies that the server has set.
        page: The `data-` attributes of the last page, which its scripts would read.
        failure_count: The number of failed attempts so far.
    """

    def __init__(self, url: str, retry_timeout_s: float = 30) -> None:
        url_parts = urlsplit(url)
        connection_class = HTTPSConnection if url_parts.scheme == "https" else HTTPConnection
        self._connection = connection_class(url_parts.netloc, timeout=SOCKET_TIMEOUT_S)
        self.retry_timeout_s = retry_timeout_s
        self.cookies: dict[str, str] = {}
        self.page: dict[str, str] = {}
        self.failure_count = 0

    @property
    def code(self) -> str:
        """The listener code in the session cookie."""
        return self.cookies["listener"].split(".")[1]

    def open_page(self, path: str) -> HttpReply:
        """Navigate to `path`."""
        return self._load_page(self.request("GET", path))

    def submit_form(self, **fields: str | list[str]) -> HttpReply:
        """Submit the current page's form with `fields`."""
        form = urlencode({"step": self.page["step"], "csrf_token": self.page["token"]} | fields, doseq=True)
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        return self._load_page(self.request("POST", self.page["address"], form.encode(), headers))

    def post(self, path: str, content: dict[str, Any] | bytes) -> HttpReply:
        """Post JSON or a WAV file to `path`, relative to the page's URL."""
        content_type = "audio/wav" if isinstance(content, bytes) else "application/json"
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        headers = {"Content-Type": content_type, "X-CSRF-Token": self.page["token"]}
        return self.request("POST", f"{self.page['address']}/{path}", body, headers)

    def call_api(self, path: str, content: dict[str, Any] | bytes) -> dict[str, Any]:
        """Post `content` and return the JSON reply. Raise `RehearsalError` unless the status is 200."""
        return json.loads(_get_success_body(self.post(path, content), path))

    def fetch_sound(self, position: int | str, sound_index: int = 0) -> bytes:
        """Download a sound of the trial at `position` in the current step, or the step's "sample"."""
        path = f"sound/{self.page['step']}/{position}" + (f"/{sound_index}" if sound_index else "")
        return _get_success_body(self.request("GET", f"{self.page['address']}/{path}"), path)

    def request(
        self, method: str, path: str, body: bytes | None = None, headers: dict[str, str] | None = None
    ) -> HttpReply:
        """Send a request with the cookies, and retry until its status is below 500 or the timeout expires."""
        cookie_header = {"Cookie": "; ".join(f"{name}={value}" for name, value in self.cookies.items())}
        deadline = time.monotonic() + self.retry_timeout_s
        while True:
            try:
                reply = self.send_attempt(method, path, body, cookie_header | (headers or {}))
                if reply.status < 500:
                    break
                cause = f"it answered {reply.status}"
            except (OSError, HTTPException) as error:
                self.close()
                cause = str(error)
            self.failure_count += 1
            if time.monotonic() >= deadline:
                raise RehearsalError(f"the server is unavailable: {cause}")
            time.sleep(RETRY_DELAY_S)
        for cookie in reply.get_header_values("set-cookie"):
            name, _, value = cookie.partition(";")[0].partition("=")
            self.cookies[name] = value
        return reply

    def send_attempt(self, method: str, path: str, body: bytes | None, headers: dict[str, str]) -> HttpReply:
        """Send one request, without retrying. A subclass can override this to replace the transport."""
        self._connection.request(method, path, body, headers)
        response = self._connection.getresponse()
        return HttpReply(response.status, response.getheaders(), response.read())

    def close(self) -> None:
        """Close the socket. The next request reopens it."""
        self._connection.close()

    def _load_page(self, reply: HttpReply) -> HttpReply:
        """Follow any redirects, and read the page's `data-` attributes."""
        while reply.status == 303:
            reply = self.request("GET", reply.get_header_values("location")[0].partition("#")[0])
        attributes = PAGE_DATA_PATTERN.findall(reply.body.decode())
        self.page = {name: html.unescape(value) for name, value in attributes}
        return reply


def _get_success_body(reply: HttpReply, path: str) -> bytes:
    if reply.status != 200:
        raise RehearsalError(f"the server rejected {path} with status {reply.status}: {reply.body[:100]!r}")
    return reply.body


@dataclass(frozen=True)
class AcknowledgedResponse:
    """A response that the server acknowledged."""

    listener: str
    step: str
    position: int
    response: str
    sent_s: float  # from time.perf_counter()
    latency_s: float  # until the acknowledgement


@dataclass
class RehearsalResult:
    """The outcome of a rehearsal. Another thread may read it while the rehearsal runs.

    Attributes:
        exits: The number of listeners with each final status, `unfinished` and `failed` included.
        acknowledged_responses: Every acknowledged response.
        retry_counts: The number of failed requests of each listener.
        errors: The error message of each listener who failed.
        stop_event: An event that ends the rehearsal early when it is set.
    """

    exits: Counter[str] = field(default_factory=Counter)
    acknowledged_responses: list[AcknowledgedResponse] = field(default_factory=list)
    retry_counts: list[int] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    stop_event: threading.Event = field(default_factory=threading.Event)

    def summary(self) -> str:
        """Format the final statuses, the acknowledgement latency and the retry count as text."""
        exits = ", ".join(f"{count} {status.replace('_', ' ')}" for status, count in self.exits.most_common())
        lines = [f"Simulated listeners: {exits}."]
        if self.acknowledged_responses:
            median_ms, p95_ms = np.percentile(
                [1000 * receipt.latency_s for receipt in self.acknowledged_responses], [50, 95]
            )
            latencies = f"{median_ms:.0f} ms (median) and {p95_ms:.0f} ms (95th percentile)"
            lines.append(f"{len(self.acknowledged_responses)} responses, acknowledged in {latencies}.")
        return "\n".join([*lines, f"{sum(self.retry_counts)} requests were retried."])


def rehearse(
    home: Home,
    study: Study,
    url: str = "http://127.0.0.1:8000",
    *,
    listeners: int | None = None,
    pace_s: float = 0.0,
    arrive_over_s: float = 0.0,
    accuracy: float = 0.7,
    seed: int = 0,
    outcome: RehearsalResult | None = None,
) -> RehearsalResult:
    """Replace a study's simulated listeners with new ones, who take the study concurrently.

    Args:
        home: The data directory and database.
        study: The study to rehearse.
        url: The base URL of a server that serves `home`.
        listeners: The number of listeners, at most 2,000. The default is one per slot.
        pace_s: The interval between one listener's responses.
        arrive_over_s: The period over which the listeners' arrivals are spread.
        accuracy: The probability that a test response is correct.
        seed: The seed of the simulated responses.
        outcome: A result to fill in, through which another thread can monitor or stop the rehearsal.

    Returns:
        The final statuses, acknowledged responses and errors.

    Raises:
        InputError: `listeners` is over the limit, or no babblelab server responds at `url`.
    """
    listener_count = listeners or min(study.capacity, MAX_LISTENER_COUNT)
    if listener_count > MAX_LISTENER_COUNT:
        raise InputError(f"A rehearsal takes at most {MAX_LISTENER_COUNT} listeners, not {listener_count}.")
    _check_server(url)
    raise_open_file_limit()
    delete_listeners(home, study, "simulated")
    result, link = outcome or RehearsalResult(), ticket_path(home, "rehearsal", study.name)

    def run_listener(index: int) -> str:
        if result.stop_event.wait(arrive_over_s * index / listener_count):
            return "unfinished"
        with closing(StudyClient(url)) as client:
            rng = random.Random(f"{seed} {index}")
            try:
                return SimulatedListener(home, study, client, rng, accuracy, pace_s, result).take_study(link)
            except RehearsalError as error:
                result.errors.append(str(error))
                return "failed"
            finally:
                result.retry_counts.append(client.failure_count)

    with ThreadPoolExecutor(listener_count) as executor:
        try:
            futures = [executor.submit(run_listener, index) for index in range(listener_count)]
            for future in track_progress(as_completed(futures), "Simulated listeners", listener_count):
                result.exits[future.result()] += 1
        finally:
            result.stop_event.set()
    return result


def _check_server(url: str) -> None:
    try:
        if urlsplit(url).scheme not in ("http", "https") or urlsplit(url).port == 0:
            raise ValueError("the URL must begin with http:// or https://")
        with closing(StudyClient(url, retry_timeout_s=0)) as client:
            if client.request("GET", "/healthz").body != b"ok\n":
                raise RehearsalError("the server there is not babblelab")
    except (RehearsalError, ValueError) as error:
        raise InputError(
            f"Cannot rehearse at {url}: {error}. Run `babblelab serve`, or pass --url."
        ) from None


@dataclass
class SimulatedListener:
    """One listener, who sends the same requests as the listener's page."""

    home: Home
    study: Study
    client: StudyClient
    rng: random.Random
    accuracy: float
    pace_s: float
    result: RehearsalResult

    def take_study(self, link: str) -> str:
        """Complete the study at `link`, and return the final status, or "unfinished" if stopped early."""
        client = self.client
        reply = client.open_page(link)
        while (
            reply.status == 200
            and client.page.get("status") == "active"
            and not self.result.stop_event.is_set()
        ):
            self._complete_step(client.page["step"])
            reply = client.open_page(client.page["address"])
        if reply.status != 200:
            raise RehearsalError(f"the server answered {reply.status}. Does it serve this data directory?")
        return client.page["status"].replace("active", "unfinished")

    def _load_own_revision(self) -> None:
        """Switch to the revision that the server presents, because the study may be edited meanwhile."""
        with self.home.database.open_connection() as connection:
            participant = find_participant(connection, self.client.code)
        if (
            participant
            and participant.study_id == self.study.id
            and participant.revision != self.study.revision
        ):
            self.study = load_revision(self.home, self.study.id, participant.revision)

    def _complete_step(self, step: str) -> None:
        if step in FIRST_STEPS:
            self._load_own_revision()
        client, settings = self.client, self.study.settings
        if "total" in client.page:
            self._complete_block(step)
            return
        if step == "recording":
            duration_s = settings.recording.min_s + 0.1
            client.post("recording", render_calibration_noise(RECORDING_LEVEL_RMS, duration_s))
            return
        fields = {}
        if step == "consent":
            fields["statement"] = [str(index + 1) for index in range(len(settings.consent.statements))]
        elif step == "questionnaire":
            for question in settings.questionnaire.questions:
                fields[f"q-{question.id}"] = _choose_eligible_reply(question)
        elif step == "volume":
            client.fetch_sound("sample")
        if client.submit_form(**fields).status == 422:
            raise RehearsalError(f"the step {step!r} accepts no reply")

    def _complete_block(self, step: str) -> None:
        client, code = self.client, self.client.code
        try:
            block = load_block(self.home, self.study, code, step)
        except StaleStepError:
            raise RehearsalError(
                "the server uses another database, another rehearsal began, or the study's design changed"
            ) from None
        state = client.call_api(f"begin/{step}", {})
        history: list[PastResponse] = []
        prefetch_position, due_s = state["position"], time.perf_counter()
        while "over" not in state:
            position = state["position"]
            if (trial := block.build_trial(position, history)) is None:
                raise RehearsalError(f"the server presented trial {position} after the end of {step!r}")
            while prefetch_position < min(position + block.prefetch_count + 1, block.trial_count):
                client.fetch_sound(prefetch_position)
                prefetch_position += 1
            for sound_index in range(1, len(trial.sounds)):
                client.fetch_sound(position, sound_index)
            plays = min(block.max_plays, 1 + (self.rng.random() < REPLAY_PROBABILITY))
            event = {"step": step, "position": position, "tab": state["tab"], "plays": plays}
            if plays > 1 or block.max_plays == 1:  # otherwise the page reports the play with the response
                client.call_api("play", event)
            due_s += self.pace_s
            if self.result.stop_event.wait(max(due_s - time.perf_counter(), 0)):
                return
            response = block.task.simulate_response(block, trial, self.accuracy, self.rng)
            event |= {"response": response, **self._simulate_times(trial)}
            if point_count := len(block.confidence_labels):
                ratings = self.rng.choices(range(1, point_count + 1), k=2)
                event["confidence"] = (max if block.task.is_correct(trial, response) else min)(ratings)
            sent_s = time.perf_counter()
            state = client.call_api("answer", event)
            latency_s = time.perf_counter() - sent_s
            self.result.acknowledged_responses.append(
                AcknowledgedResponse(code, step, position, response, sent_s, latency_s)
            )
            outcome = block.task.compute_outcome(block, trial, response)
            history.append(build_past_response(trial.item_index, response, outcome))

    def _simulate_times(self, trial: ListeningTrial) -> dict[str, float]:
        offset_ms: float = SCREEN_TRIAL_DURATION_MS
        if trial.item_index is not None:
            offset_ms = self.study.design.items[trial.item_index].duration_ms
        submit_ms = offset_ms + self.rng.uniform(*RESPONSE_DELAY_RANGE_MS)
        return {"onset_ms": 0, "offset_ms": offset_ms, "submit_ms": submit_ms}


def _choose_eligible_reply(question: Question) -> list[str]:
    """Return form values that satisfy the question's eligibility rules, if any can."""
    if question.type == "number":
        minimums = [limit for limit in (question.min, question.eligible_min) if limit is not None]
        maximums = [limit for limit in (question.max, question.eligible_max) if limit is not None]
        return [str(max(minimums) if minimums else min(maximums, default=1))]
    candidates = question.options or question.eligible or ["simulated"]
    return [next(filter(question.is_eligible, candidates), candidates[0])]
