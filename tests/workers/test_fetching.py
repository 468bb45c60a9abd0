import asyncio
import os
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler

import pytest

from geotag import s3 as s3_client
from geotag.errors import InputError, SetupError
from geotag_workers.intake.fetching import AsyncFetcher, Fetcher
from geotag_workers.settings import Settings
from tests.support.certificates import write_certificates
from tests.support.origin import photo_origin, serving


def fetch(uri, *roots, **settings):
    """The content, or the error's code."""
    try:
        with Fetcher(Settings.load(photo_roots=list(map(str, roots)), **settings)).fetch(uri) as data:
            return data
    except InputError as error:
        assert "hush" not in error.message
        return error.code


@pytest.fixture
def root(tmp_path):
    for name in ("root/a b.jpg", "root-2/secret", "secret"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    (tmp_path / "root/inside").symlink_to("a b.jpg")
    (tmp_path / "root/outside").symlink_to("../secret")
    (tmp_path / "root/up").symlink_to("..")
    os.mkfifo(tmp_path / "root/pipe")
    return tmp_path / "root"


@pytest.fixture
def site():
    with photo_origin() as (url, asked, _):
        yield url, asked


def test_nothing_is_read_by_default(root, site):
    url, asked = site
    assert (
        fetch((root / "a b.jpg").as_uri()) == fetch(f"{url}/photos/a.jpg") == fetch("s3://photos/a") == "forbidden_uri"
    )
    assert not asked


@pytest.mark.parametrize(
    ("tail", "outcome"),
    [
        ("/a%20b.jpg", b"root/a b.jpg"),
        ("/inside", b"root/a b.jpg"),
        ("/none", "not_found"),
        ("/pipe", "unreadable"),
        ("", "unreadable"),
        *[
            (tail, "forbidden_uri")
            for tail in ("/../secret", "/%2e%2e/secret", "/outside", "/up/secret", "-2/secret", "/a%00")
        ],
    ],
)
def test_files_cannot_leave_their_root(root, tail, outcome):
    assert fetch(root.as_uri() + tail, root) == outcome


@pytest.mark.parametrize(
    ("path", "outcome"),
    [
        *[(f"/photos/{name}", b"photo") for name in ("a.jpg", "moved", "flaky")],
        ("/photos/none", "not_found"),
        ("/photos/denied", "unreadable"),
        ("/photos/huge", "too_many_bytes"),
        *[(f"/photos/{name}", "fetch_failed") for name in ("down", "cut", "loop", "drip", "trickle")],
        *[
            (f"/photos{tail}", "forbidden_uri")
            for tail in ("/out", "-2/a", "/../private", "/%252e%252e/private", "/..;/private")
        ],
    ],
)
def test_http_stays_below_its_root_and_tells_passing_errors_from_final_ones(site, path, outcome):
    url, asked = site
    assert fetch(f"{url}{path}?signature=hush", f"{url}/photos", fetch_deadline_s=1.5) == outcome
    assert "/private" not in asked
    assert asked["/photos/none"] <= 1


class Mirror(BaseHTTPRequestHandler):
    """Answers with what it was asked for, and any cookie that came with that."""

    def do_GET(self):
        self.send_response(200)
        self.send_header("set-cookie", "session=first")
        self.end_headers()
        self.wfile.write((self.path + self.headers.get("cookie", "")).encode())


def test_a_signed_url_is_sent_as_it_was_written_and_without_another_uploads_cookie():
    with serving(Mirror) as url:
        url = url.replace("127.0.0.1", "localhost")  # no client keeps the cookies of an address
        fetcher = Fetcher(Settings.load(photo_roots=url))
        for written, sent in (("/a%7Eb%3D?key=a%2Fb%2B%3A+c", None), ("/a b é", "/a%20b%20%C3%A9")):
            with fetcher.fetch(url + written) as data:
                assert data.decode() == (sent or written)


def test_the_environment_names_the_proxy_and_the_certificate_authority(site, tmp_path, monkeypatch):
    authority, *pair = write_certificates(tmp_path)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(*pair)
    with serving(Mirror, tls) as secure, serving(Mirror) as proxy:
        assert fetch(f"{secure}/a", secure, fetch_deadline_s=0.5) == "fetch_failed"
        monkeypatch.setenv("SSL_CERT_FILE", str(authority))
        assert fetch(f"{secure}/a", secure) == b"/a"

        photo = f"{site[0]}/photos/a.jpg"
        monkeypatch.setenv("http_proxy", proxy)
        for exempt, outcome in (("example.org", photo.encode()), ("127.0.0.1", b"photo")):
            monkeypatch.setenv("no_proxy", exempt)
            assert fetch(photo, site[0]) == outcome


def test_a_user_name_cannot_pose_as_the_host(site):
    url, asked = site
    assert fetch(f"{url.replace('//', '//user:hush@')}/photos/a.jpg", url) == "forbidden_uri"
    assert not asked


def test_objects_in_s3(s3):
    s3_client.connect("s3://photos").put("in/a b+é%.jpg", b"photo")
    assert fetch("s3://photos/in/a%20b%2B%C3%A9%25.jpg", "s3://photos/in") == b"photo"
    assert fetch("s3://photos/in/none.jpg", "s3://photos/in") == "not_found"
    assert fetch("s3://photos/other/a.jpg", "s3://photos/in") == "forbidden_uri"


def test_fetching_ahead_stops_at_the_byte_bound(root):
    fetcher, uri = Fetcher(Settings.load(photo_roots=str(root), in_flight_bytes=20)), (root / "inside").as_uri()
    second = threading.Thread(target=lambda: fetcher.fetch(uri).__enter__())
    with fetcher.fetch(uri):
        second.start()
        second.join(0.3)
        assert second.is_alive()
    second.join(30)
    assert not second.is_alive()


def test_a_pause_of_our_own_is_not_held_against_the_photo(site):
    url, _ = site

    async def fetch_across_a_pause():
        asyncio.get_running_loop().call_later(0.02, time.sleep, 2)  # as SIGSTOP would
        async with AsyncFetcher(Settings.load(photo_roots=url, fetch_deadline_s=1.9)).fetch(
            f"{url}/photos/flaky"
        ) as data:
            return data

    assert asyncio.run(fetch_across_a_pause()) == b"photo"


def test_wrong_credentials_are_no_fault_of_the_photo(s3, monkeypatch):
    for name, code in (("AWS_SECRET_ACCESS_KEY", "SignatureDoesNotMatch"), ("AWS_ACCESS_KEY_ID", "InvalidAccessKeyId")):
        monkeypatch.setenv(name, "wrong")
        with pytest.raises(SetupError, match=code):
            fetch("s3://photos/a.jpg", "s3://photos")


@pytest.mark.parametrize(
    ("status", "code", "outcome"),
    [
        (301, "PermanentRedirect", "AWS_REGION"),
        (400, "AuthorizationHeaderMalformed", "AWS_REGION"),
        (400, "ExpiredToken", "credentials"),
        (403, "RequestTimeTooSkewed", "clock"),
        (501, "NotImplemented", "lacks"),
        (403, "AccessDenied", "unreadable"),
        (403, "InvalidObjectState", "unreadable"),
        (503, "SlowDown", "fetch_failed"),
    ],
)
def test_s3s_answers_blame_the_set_up_the_photo_or_an_outage(monkeypatch, status, code, outcome):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(f"<Error><Code>{code}</Code></Error>".encode())

    with serving(Handler) as url:
        for name, value in {"ENDPOINT_URL": url, "ACCESS_KEY_ID": "a", "SECRET_ACCESS_KEY": "b"}.items():
            monkeypatch.setenv(f"AWS_{name}", value)
        if outcome in ("unreadable", "fetch_failed"):
            assert fetch("s3://photos/a.jpg", "s3://photos", fetch_deadline_s=1.5) == outcome
        else:
            with pytest.raises(SetupError, match=outcome):
                fetch("s3://photos/a.jpg", "s3://photos")
