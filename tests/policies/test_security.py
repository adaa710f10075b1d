"""TLS and API keys, over HTTP and over a websocket."""

import ssl
import subprocess

import pytest
from server_process import serving
from stub_model_servers import http_server
from synthetic_frames import connected, observation

from memobench.errors import InfrastructureError, UsageError


@pytest.fixture
def certificate(tmp_path):
    key, public = tmp_path / "key.pem", tmp_path / "public.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test"
    subprocess.run(
        [*command.split(), "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", public],
        check=True,
        capture_output=True,
    )
    key.write_text(key.read_text() + public.read_text())
    return key


def test_a_served_policy_needs_its_certificate_trusted_and_its_key(certificate, tmp_path, monkeypatch):
    (tmp_path / "still.py").write_text("def act(observation): return [[0] * 7]")
    monkeypatch.setenv("MEMOBENCH_API_KEY", "sesame")
    with serving(f"py:{tmp_path}/still.py:act", "--certificate", certificate) as spec:
        assert spec.endswith("?tls=true")
        with pytest.raises(InfrastructureError, match="SSL_CERT_FILE"):
            connected(spec)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        with connected(spec) as policy:
            assert policy.act(observation()).shape == (1, 7)
        monkeypatch.setenv("MEMOBENCH_API_KEY", "barley")
        with pytest.raises(UsageError, match=r"HTTP 401.*MEMOBENCH_API_KEY"):
            connected(spec)


def test_https_with_a_key_that_no_message_repeats(certificate, monkeypatch):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    with http_server(
        "oft", lambda request: (500, {}, request.headers["Authorization"].encode()), context
    ) as server:
        spec = server.spec + "?tls=true&key_env=MY_KEY"
        with pytest.raises(UsageError, match="key_env names is not set"):
            connected(spec)
        monkeypatch.setenv("MY_KEY", "sesame\n")
        with connected(spec) as policy, pytest.raises(InfrastructureError, match="SSL_CERT_FILE"):
            policy.act(observation())
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        with connected(spec) as policy, pytest.raises(InfrastructureError, match=r"Bearer <key>$"):
            policy.act(observation())
    assert [request.headers["Authorization"] for request in server.requests] == ["Bearer sesame"]
