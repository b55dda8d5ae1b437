"""Stalled and slow clients, and large bodies, against real gunicorn and Waitress."""

import io
import json
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import psutil
import pytest

from babblelab.app import serving
from babblelab.app.sounds.wav import render_calibration_noise
from tests.app.harness.clients import ListenerClient
from tests.app.harness.materials import NO_SCREENING
from tests.app.harness.processes import list_worker_pids, wait_until, with_database
from tests.app.harness.stalls import (
    STALLED_REQUESTS,
    build_unread_requests,
    open_connection,
    stall_connections,
)

pytestmark = [pytest.mark.slow, with_database("sqlite")]

SHORT_TIMEOUT_CONFIG = """
from babblelab.app.web.gunicorn_settings import *

keepalive = 1


def post_fork(server, worker):
    worker.cfg.set("timeout", 1)  # only in the worker, because the master would kill it after 1 s
"""


@pytest.mark.parametrize("server_name", ["gunicorn", "waitress"])
def test_server_with_200_stalled_connections_serves_listener(home, make_study, monkeypatch, server_name):
    make_study(f"{NO_SCREENING}recording = true")
    monkeypatch.setattr(serving, "_is_gunicorn_supported", lambda: server_name == "gunicorn")
    with serving.running(home, workers=1) as server, closing(ListenerClient(server.url)) as listener:
        listener.follow_link()
        with stall_connections(server.url, build_unread_requests(listener)) as trickle_byte:
            listener.close()  # a new connection must be accepted too
            listener.give_consent().call_api("recording", render_calibration_noise(0.05, 6))
            trickle_byte()
            assert listener.follow_link().finish_study().current_step == "done"


def test_gunicorn_worker_after_timeouts_closes_every_stalled_connection(home, make_study, tmp_path):
    make_study()
    (tmp_path / "config.py").write_text(SHORT_TIMEOUT_CONFIG)
    with serving.running(home, workers=1, settings=tmp_path / "config.py") as server:
        with closing(ListenerClient(server.url)) as listener:
            requests = [*STALLED_REQUESTS.values(), build_unread_requests(listener.follow_link())]
        connections = [open_connection(server.url, request) for request in requests]
        worker = psutil.Process(list_worker_pids(server.process)[0])
        try:
            assert connections[2].recv(12) == b"HTTP/1.1 408"
            assert connections[4].recv(12) == b"HTTP/1.1 413"
            wait_until(lambda: all(entry.status == "LISTEN" for entry in worker.net_connections()), 30)
        finally:
            for connection in connections:
                connection.close()


def test_gunicorn_worker_with_chunked_bodies_applies_each_route_limit(
    make_study, researcher, server, visit_server
):
    make_study(f"{NO_SCREENING}recording = true")
    listener, wav_bytes = visit_server().give_consent(), render_calibration_noise(0.05, 20)
    headers = {"Cookie": f"listener={listener.cookies['listener']}", "X-CSRF-Token": listener.page["token"]}

    def post_chunked(path, body):
        with closing(HTTPConnection(urlsplit(server.url).netloc)) as connection:
            url = f"{listener.page['address']}/{path}"
            connection.request("POST", url, io.BytesIO(body), headers | {"Content-Type": "application/json"})
            return connection.getresponse().status

    assert post_chunked("answer", json.dumps({"response": "x" * 600_000}).encode()) == 413
    assert post_chunked("recording", wav_bytes * 4) == 413
    assert listener.post("recording", wav_bytes * 4).status == 413
    assert post_chunked("recording", wav_bytes) == 200
    listener.cookies["researcher"] = researcher.browser.get_cookie("researcher", path="/admin").value
    download = listener.request("GET", f"/admin/studies/words/listeners/{listener.code}/recording.wav")
    assert download.body == wav_bytes  # it is sent in several chunks
