"""Decides who may use the page: checks each request's host name, origin and access token."""

import ipaddress
import secrets
import socket
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from flask import abort, redirect, request
from werkzeug import Response

from avsr.files import read_text, write_text

_COOKIE_SECONDS = 365 * 24 * 3600
_NEEDS_TOKEN = (
    "This page needs its access token. Open the whole address that avsr serve printed in its "
    "terminal."
)


@dataclass(frozen=True)
class Access:
    """`host` is the address that the server listens on. A `token` is asked of every visitor."""

    host: str = "127.0.0.1"
    token: str | None = None

    def check(self) -> Response | None:
        """Refuse the current request if need be. Flask calls this before every route."""
        name = urlsplit(f"//{request.host}").hostname
        if not name or not self._is_own_name(name):
            abort(400, "This server does not answer to that name. Open the address it printed.")
        if _is_from_another_origin():
            abort(403, "Another site's page may not use this server.")
        return self._check_token(self.token) if self.token else None

    def _is_own_name(self, name: str) -> bool:
        """Whether `name` is this server's, and not one that another site points at its address.

        That trick, DNS rebinding, would make the other site's page count as this one.
        """
        if is_loopback(self.host):
            return is_loopback(name)
        machine = socket.gethostname().lower()
        names = self.host.lower(), "localhost", machine, f"{machine.partition('.')[0]}.local"
        # A router or a container may forward any numeric address here, and none can be rebound.
        return name in names or _address(name) is not None

    def _check_token(self, token: str) -> Response | None:
        """Exchange the token in an address for a cookie, or find it in a cookie or a header."""

        def is_token(given: str | None) -> bool:
            return secrets.compare_digest((given or "").encode(), token.encode())

        # Browsers share cookies between ports, so each server needs a name of its own.
        cookie = f"avsr-token-{request.environ['SERVER_PORT']}"
        if request.method == "GET" and is_token(request.args.get("token")):
            response = redirect(request.base_url)  # takes the token out of the address bar
            response.set_cookie(
                cookie,
                token,
                max_age=_COOKIE_SECONDS,
                secure=request.is_secure,
                httponly=True,
                samesite="Lax",
            )
            return response
        bearer = request.authorization.token if request.authorization else None
        if not is_token(request.cookies.get(cookie)) and not is_token(bearer):
            abort(401, _NEEDS_TOKEN)
        return None


def stored_token(path: Path) -> str:
    """The token in `path`, which is made once, so that a phone's bookmark survives a restart."""
    if not path.exists() or not read_text(path).strip():
        write_text(path, secrets.token_urlsafe(16) + "\n")
    return read_text(path).strip()


def is_loopback(host: str) -> bool:
    """Whether only this computer can reach the name or address `host`."""
    address = _address(host)
    return address.is_loopback if address else host.lower() == "localhost"


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _is_from_another_origin() -> bool:
    """Whether another site's page made the request. Following a link from there is allowed."""
    if request.origin is not None:
        return request.origin.partition("://")[2] != request.host
    # Browsers name no origin when they fetch a picture or a video, but they do send these.
    is_foreign = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
    return is_foreign and request.headers.get("Sec-Fetch-Dest") != "document"
