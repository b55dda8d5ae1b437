"""Simulated listeners on one event loop. `rehearse` needs a thread for each, and several times the CPU time.

They send the requests of the listener's page for any task, in a study without a questionnaire or a recording.
"""

import asyncio
import json
import random
import re
import time
from dataclasses import dataclass, field
from urllib.parse import urlencode, urlsplit

from babblelab.app.rehearsal.rehearse import (
    PAGE_DATA_PATTERN,
    REPLAY_PROBABILITY,
    AcknowledgedResponse,
    RehearsalError,
    RehearsalResult,
)
from babblelab.app.resource_limits import raise_open_file_limit
from babblelab.app.session.trials import load_block
from babblelab.app.tasks.base import build_past_response
from babblelab.app.tickets import ticket_path

ACCURACY = 0.7
RETRY_TIMEOUT_S = 120
MIN_RETRY_DELAY_S, MAX_RETRY_DELAY_S = 0.25, 4.0  # as in connection.js
RESPONSE_TIMES = {"onset_ms": 0, "offset_ms": 700, "submit_ms": 2000}
CONTENT_LENGTH_PATTERN = re.compile(rb"\r\ncontent-length: (\d+)", re.IGNORECASE)
RECEIVE_BUFFER = memoryview(bytearray(262_144))


@dataclass
class LoadResult(RehearsalResult):
    """`next_sound_delays` has each response's send time, and the seconds until the next sounds arrived."""

    next_sound_delays: list[tuple[float, float]] = field(default_factory=list)


class HttpProtocol(asyncio.BufferedProtocol):
    """A keep-alive connection that reads responses with a Content-Length, and discards audio."""

    def connection_made(self, transport):
        self.transport, self._reply = transport, None

    def connection_lost(self, error):
        if self._reply and not self._reply.done():
            self._reply.set_exception(ConnectionResetError())

    def send_request(self, request_bytes):
        """Return a future of the response's head and body."""
        self._head, self._data, self._reply = None, b"", asyncio.get_running_loop().create_future()
        self.transport.write(request_bytes)
        return self._reply

    def get_buffer(self, size_hint):
        return RECEIVE_BUFFER

    def buffer_updated(self, byte_count):
        if self._head is None:
            self._data += RECEIVE_BUFFER[:byte_count]
            if (head_length := self._data.find(b"\r\n\r\n")) < 0:
                return
            self._head, self._data = self._data[:head_length], self._data[head_length + 4 :]
            self._remaining_bytes = int(CONTENT_LENGTH_PATTERN.search(self._head)[1]) - len(self._data)
        else:
            self._remaining_bytes -= byte_count
            if b"audio/wav" not in self._head:
                self._data += RECEIVE_BUFFER[:byte_count]
        if not self._remaining_bytes and not self._reply.done():
            self._reply.set_result((self._head, self._data))


class LoadListener:
    """One simulated listener, who responds every `pace_s` seconds."""

    def __init__(self, home, study, url, pace_s, result, seed):
        self.home, self.study, self.pace_s, self.result = home, study, pace_s, result
        self.url_parts, self.rng = urlsplit(url), random.Random(seed)
        self.address = self.url_parts.hostname, self.url_parts.port
        self.connection, self.cookie, self.page, self.failure_count = None, "", {}, 0

    async def take_study(self, link, delay_s):
        """Arrive after `delay_s`, and continue until the study ends or the task is cancelled."""
        status = "unfinished"
        try:
            await asyncio.sleep(delay_s)
            await self._open_page(link)
            while self.page["status"] == "active":
                if "total" in self.page:
                    await self._complete_block(self.page["step"])
                else:
                    await self._submit_form(self.page["step"])
                await self._open_page(self.page["address"])
            status = self.page["status"]
        except Exception as error:
            status = "failed"
            self.result.errors.append(repr(error))
        finally:
            self.result.exits[status] += 1
            self.result.retry_counts.append(self.failure_count)
            if self.connection:
                self.connection.transport.abort()

    async def _submit_form(self, step):
        if step == "volume":
            await self._request("GET", f"{self.page['address']}/sound/volume/sample")
        form = urlencode({"step": step, "statement": 1})
        await self._request("POST", self.page["address"], form, "application/x-www-form-urlencoded")

    async def _complete_block(self, step):
        code, sound_path = self.cookie.split(".")[1], f"{self.page['address']}/sound/{step}"
        state = await self._call_api(f"begin/{step}", {})
        block = load_block(self.home, self.study, code, step)
        history, download_counts, due_s, sent_s = [], {}, time.perf_counter(), None
        while "over" not in state:
            position, sound_count = state["position"], state.get("sound_count", 1)
            for key in range(position, min(position + block.prefetch_count + 1, block.trial_count)):
                for index in range(download_counts.get(key, 0), sound_count):
                    await self._request("GET", f"{sound_path}/{key}" + (f"/{index}" if index else ""))
                    download_counts[key] = index + 1
            if sent_s:
                self.result.next_sound_delays.append((sent_s, time.perf_counter() - sent_s))
            plays = min(block.max_plays, 1 + (self.rng.random() < REPLAY_PROBABILITY))
            event = {"step": step, "position": position, "tab": state["tab"], "plays": plays}
            if plays > 1 or block.max_plays == 1:
                await self._call_api("play", event)
            due_s = max(due_s + self.pace_s, time.perf_counter())
            await asyncio.sleep(due_s - time.perf_counter())
            trial = block.build_trial(position, history)
            response = block.task.simulate_response(block, trial, ACCURACY, self.rng)
            event["confidence"] = len(block.confidence_labels) or None
            sent_s = time.perf_counter()
            state = await self._call_api("answer", event | RESPONSE_TIMES | {"response": response})
            self.result.acknowledged_responses.append(
                AcknowledgedResponse(code, step, position, response, sent_s, time.perf_counter() - sent_s)
            )
            outcome = block.task.compute_outcome(block, trial, response)
            history.append(build_past_response(trial.item_index, response, outcome))

    async def _open_page(self, path):
        head, body = await self._request("GET", path)
        if match := re.search(rb"\r\nSet-Cookie: (listener=[^;]+)", head):
            self.cookie = match[1].decode()
        if match := re.search(rb"\r\nLocation: (\S+)", head):
            await self._open_page(match[1].decode())
        else:
            self.page = dict(PAGE_DATA_PATTERN.findall(body.decode()))

    async def _call_api(self, path, content):
        _, body = await self._request("POST", f"{self.page['address']}/{path}", json.dumps(content))
        return json.loads(body)

    async def _request(self, method, path, body="", content_type="application/json"):
        """Retry until the status is below 500, and return the response's head and body."""
        request = f"{method} {path} HTTP/1.1\r\nHost: {self.url_parts.netloc}\r\nCookie: {self.cookie}\r\n"
        if body:
            request += f"X-CSRF-Token: {self.page['token']}\r\nContent-Type: {content_type}\r\n"
            request += f"Content-Length: {len(body)}\r\n"
        deadline_s, delay_s = time.monotonic() + RETRY_TIMEOUT_S, MIN_RETRY_DELAY_S
        while time.monotonic() < deadline_s:
            try:
                if not self.connection or self.connection.transport.is_closing():
                    loop = asyncio.get_running_loop()
                    _, self.connection = await loop.create_connection(HttpProtocol, *self.address)
                head, reply_body = await self.connection.send_request(f"{request}\r\n{body}".encode())
                if (status := int(head[9:12])) < 400:
                    return head, reply_body
                if status < 500:
                    raise RehearsalError(f"{method} {path} returned {status}: {reply_body[:100]!r}")
            except OSError:
                pass
            self.failure_count += 1
            await asyncio.sleep(delay_s * (0.5 + self.rng.random()))
            delay_s = min(2 * delay_s, MAX_RETRY_DELAY_S)
        raise RehearsalError(f"{method} {path} failed for {RETRY_TIMEOUT_S} s")


async def run_listeners(home, study, url, result, *, listeners, pace_s=0.0, arrive_over_s=0.0):
    """Run `listeners` simulated listeners until `result.stop_event` is set."""
    raise_open_file_limit()
    link = ticket_path(home, "rehearsal", study.name)
    async with asyncio.TaskGroup() as task_group:
        tasks = []
        for index in range(listeners):
            listener = LoadListener(home, study, url, pace_s, result, index)
            tasks.append(task_group.create_task(listener.take_study(link, arrive_over_s * index / listeners)))
        await asyncio.to_thread(result.stop_event.wait)
        for task in tasks:
            task.cancel()
