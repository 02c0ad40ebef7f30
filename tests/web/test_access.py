"""The checks of host name, origin and token, with Flask's test client, which opens no socket."""

import socket
import stat

import pytest

from avsr.web.access import Access, stored_token
from avsr.web.app import make_app

TOKEN = "the-token"


@pytest.fixture
def guarded(context):
    return make_app(context, Access("0.0.0.0", TOKEN))


def every_route(app):
    for rule in app.url_map.iter_rules():
        path = rule.build(dict.fromkeys(rule.arguments, "1") | {"name": "talk"}, False)[1]
        yield from ((method, path) for method in rule.methods)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 401),
        ({"Authorization": "Bearer wrong"}, 401),
        ({"Authorization": "Bearer é"}, 401),
        ({"Authorization": f"Bearer {TOKEN}", "Host": "elsewhere.example"}, 400),
        ({"Authorization": f"Bearer {TOKEN}", "Origin": "http://elsewhere.example"}, 403),
        ({"Authorization": f"Bearer {TOKEN}", "Origin": "http://localhost:81"}, 403),
        ({"Authorization": f"Bearer {TOKEN}", "Origin": "null"}, 403),
        ({"Authorization": f"Bearer {TOKEN}", "Sec-Fetch-Site": "same-site"}, 403),
    ],
)
def test_every_route_is_guarded(guarded, headers, status):
    client = guarded.test_client()
    for method, path in every_route(guarded):
        assert client.open(path, method=method, headers=headers).status_code == status, path


def test_the_token_in_the_address_becomes_a_cookie(guarded):
    client = guarded.test_client()
    refusal = client.get("/?token=wrong", headers={"Accept": "text/html"})
    assert refusal.status_code == 401 and "access token" in refusal.text
    welcome = client.get(f"/?token={TOKEN}")
    assert welcome.location == "http://localhost/"
    assert "HttpOnly" in welcome.headers["Set-Cookie"]
    assert client.get("/", headers={"Origin": "http://localhost"}).status_code == 200
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert client.get("/", headers=link).status_code == 200


@pytest.mark.parametrize(
    ("listens_on", "name", "is_answered"),
    [
        ("127.0.0.1", "127.0.0.1:7860", True),
        ("127.0.0.1", "LOCALHOST:7860", True),
        ("127.0.0.1", "[::1]:7860", True),
        ("127.0.0.1", "192.0.2.7:7860", False),
        ("127.0.0.1", "localhost.example", False),
        ("127.0.0.1", "127.0.0.1.example", False),
        ("127.0.0.1", "[", False),
        ("0.0.0.0", "192.0.2.7:7860", True),
        ("0.0.0.0", socket.gethostname(), True),
        ("0.0.0.0", "elsewhere.example", False),
        ("studio.example", "studio.example:7860", True),
        ("", "[", False),
    ],
)
def test_only_the_servers_own_names_are_answered(context, listens_on, name, is_answered):
    client = make_app(context, Access(listens_on)).test_client()
    assert client.get("/", headers={"Host": name}).status_code == (200 if is_answered else 400)


def test_the_token_is_kept_in_a_private_folder(context):
    path = context.folder("server") / "token"
    assert len(stored_token(path)) >= 22 and stored_token(path) == stored_token(path)
    assert stat.S_IMODE(path.parent.stat().st_mode) == 0o700
