"""The configuration in deploy/, without Docker: Caddy with TLS, in front of gunicorn and PostgreSQL."""

import base64
import hashlib
import os
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from babblelab.app.rehearsal.rehearse import RehearsalError
from babblelab.app.research.accounts import add_account
from babblelab.app.serving import running
from tests.app.harness.browsers import BrowserListener, open_chromium
from tests.app.harness.clients import PASSWORD, ListenerClient, read_export
from tests.app.harness.materials import NO_SCREENING
from tests.app.harness.processes import find_free_port, require_program, wait_until, with_database
from tests.app.harness.stalls import build_unread_requests, stall_connections

pytestmark = pytest.mark.slow

DEPLOY_DIRECTORY = Path(__file__).parents[2] / "deploy"


@contextmanager
def run_caddy(directory, upstream_port):
    """Run the shipped Caddyfile on loopback, with a certificate that only this test trusts; yield its URL."""
    port, log_path = find_free_port(), directory / "caddy.log"
    config = (DEPLOY_DIRECTORY / "Caddyfile").read_text()
    config = config.replace("admin off", "admin off\nskip_install_trust\nauto_https disable_redirects")
    config = config.replace("\trequest_body", "\tbind 127.0.0.1\n\trequest_body")
    (directory / "Caddyfile").write_text(config)
    environment = os.environ | dict.fromkeys(("HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"), str(directory))
    environment |= {
        "BABBLELAB_DOMAIN": f"localhost:{port}",
        "BABBLELAB_UPSTREAM": f"127.0.0.1:{upstream_port}",
    }
    command = [require_program("caddy"), "run"]
    with (
        log_path.open("w") as log_file,
        subprocess.Popen(command, cwd=directory, env=environment, stderr=log_file) as proxy,
    ):
        try:
            wait_until(lambda: "certificate obtained successfully" in log_path.read_text())
            yield f"https://localhost:{port}"
        finally:
            proxy.terminate()


def run_health_check(port):
    command = [sys.executable, DEPLOY_DIRECTORY / "healthcheck.py", str(port)]
    return subprocess.run(command, capture_output=True).returncode


@with_database("postgresql")
def test_study_behind_tls_proxy_sets_secure_cookies_and_logs_no_identifiers(
    home, make_study, tmp_path, monkeypatch
):
    study, port = make_study(f'{NO_SCREENING}recruiter.kind = "generic"'), find_free_port()
    add_account(home, "lab", PASSWORD)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "caddy/pki/authorities/local/root.crt"))
    with run_caddy(tmp_path, port) as url, closing(ListenerClient(url)) as listener:
        with running(home, port, workers=1, settings=DEPLOY_DIRECTORY / "gunicorn.conf.py"):
            listener.retry_timeout_s = 60
            assert listener.follow_link("/s/words?id=worker7").finish_study().current_step == "done"
            listener.open_page("/admin/login")
            assert run_health_check(port) == 0
        cookies = [cookie for reply in listener.replies for cookie in reply.get_header_values("set-cookie")]
        assert {cookie.partition("=")[0] for cookie in cookies} == {"listener", "researcher"}
        assert all("Secure; HttpOnly" in cookie and "SameSite=Lax" in cookie for cookie in cookies)
        assert listener.replies[-1].get_header_values("strict-transport-security")

        # With gunicorn stopped, a request makes Caddy write to its error log.
        assert run_health_check(port) == 1
        listener.retry_timeout_s = 0
        with pytest.raises(RehearsalError, match="answered 502"):
            listener.open_page("/s/words?id=worker7")
        client_port = listener._connection.sock.getsockname()[1]
    log_text = (tmp_path / "caddy.log").read_text()
    assert "http.log.error" in log_text
    for identifier in ("worker7", "remote", f":{client_port}", "X-Forwarded"):
        assert identifier not in log_text
    assert len(read_export(home, study)) == 6


def compute_public_key_hash(certificate_path):
    """Return the value with which Chromium trusts one certificate."""
    public_key = x509.load_pem_x509_certificates(certificate_path.read_bytes())[0].public_key()
    key_bytes = public_key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
    return base64.b64encode(hashlib.sha256(key_bytes).digest()).decode()


@pytest.mark.browser
@with_database("sqlite")
def test_shared_computer_behind_tls_proxy_with_stalled_connections_loses_nothing(
    home, make_study, tmp_path, monkeypatch
):
    study = make_study(f'{NO_SCREENING}recruiter.kind = "generic"\ntest.trials = 2\ntest.lead_in_ms = 30')
    port = find_free_port()
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "caddy/pki/authorities/local/root.crt"))
    with (
        running(home, port, workers=1, settings=DEPLOY_DIRECTORY / "gunicorn.conf.py"),
        run_caddy(tmp_path, port) as url,
        closing(ListenerClient(url)) as client,
        stall_connections(url, build_unread_requests(client.follow_link("/s/words?id=P00"))) as trickle_byte,
    ):
        key_hash = compute_public_key_hash(next(tmp_path.glob("caddy/certificates/**/localhost.crt")))
        with open_chromium(extra_flags=[f"ignore-certificate-errors-spki-list={key_hash}"]) as driver:
            listener = BrowserListener(driver, home, study)
            driver.get(f"{url}/s/words?id=P01")
            listener.give_consent()
            listener.press_button("Start")
            listener.wait_for_trial(1)
            first_code = listener.participant.code
            driver.execute_script("window.fetch = () => Promise.reject(new TypeError())")
            listener.type_keys("unsent", "\n")
            listener.wait_for_text("The connection was lost")
            trickle_byte()

            driver.get(f"{url}/s/words?id=P02")
            listener.give_consent()
            listener.complete_block("test-dictation")
            second_code = listener.read_completion_code()
            wait_until(lambda: len(read_export(home, study, everything=True)) == 3)
    rows = read_export(home, study, everything=True)
    assert [row["response"] for row in rows if row["listener"] == first_code] == ["unsent"]
    assert [row["response"] == row["target"] for row in rows if row["listener"] == second_code] == [
        True,
        True,
    ]


@with_database("sqlite")
def test_create_app_in_new_process_imports_no_heavy_library(home):
    script = """
import sys, babblelab.app.web.gunicorn_settings
from babblelab.app.web.factory import create_app
create_app()
heavy_modules = {"torch", "numba", "vocaltractlab_cython", "pandas", "scipy", "matplotlib", "soundfile"}
print(*heavy_modules & set(sys.modules))
"""
    assert (
        subprocess.check_output([sys.executable, "-c", script], env=home.build_environment()).strip() == b""
    )
