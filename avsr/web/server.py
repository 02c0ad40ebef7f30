"""Listens for the page's requests, over HTTP or HTTPS, and works out the address to open."""

import socket
import ssl
from pathlib import Path

import ifaddr
from flask import Flask
from werkzeug.serving import BaseWSGIServer, make_server, make_ssl_devcert

from avsr.errors import UserError

_EVERY_INTERFACE = "", "0.0.0.0", "::"
_LINK_LOCAL = "169.254.", "[fe80:"  # addresses of an adapter that has joined no network


def listen(host: str, port: int) -> socket.socket:
    """A listening socket. It is opened first, so that a port in use is reported at once."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise UserError(
            f"{host}:{port}: {error.strerror}; choose another --port or --host"
        ) from None


def self_signed_certificate(folder: Path) -> tuple[Path, Path]:
    """The certificate and key in `folder`. They are made once, so a browser warns only once."""
    certificate, key = folder / "https.crt", folder / "https.key"
    if not (certificate.exists() and key.exists()):
        make_ssl_devcert(str(folder / "https"), cn="avsr")
    return certificate, key


def tls_context(certificate: Path, key: Path | None) -> ssl.SSLContext:
    """The settings for HTTPS. Without `key`, the certificate's file must hold the key too."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(certificate, key)
    except OSError:
        raise UserError(
            f"{certificate}: cannot be read as a certificate that matches the private key; "
            "give two PEM files as --cert and --key"
        ) from None
    return context


def threaded_server(
    app: Flask, listener: socket.socket, tls: ssl.SSLContext | None = None
) -> BaseWSGIServer:
    """A server that answers each connection to `listener` in a thread of its own."""
    host, port = listener.getsockname()[:2]
    server = make_server(host, port, app, threaded=True, ssl_context=tls, fd=listener.fileno())
    if tls:
        # Shake hands in the connection's thread. Otherwise one idle connection, such as browsers
        # open in advance, would hold up all others.
        server.socket.do_handshake_on_connect = False  # type: ignore[attr-defined]
    return server


def page_addresses(host: str, port: int, https: bool, token: str | None) -> list[str]:
    """The addresses of the page. The first is for this computer, and any others are for others."""
    names = [f"[{host}]" if ":" in host else host]
    if host in _EVERY_INTERFACE:
        own = [each.ip for adapter in ifaddr.get_adapters() for each in adapter.ips]
        ipv4 = [each for each in own if isinstance(each, str)]
        ipv6 = [f"[{each[0]}]" for each in own if isinstance(each, tuple)]
        names = ["[::1]", *ipv6] if host == "::" else ["127.0.0.1", *ipv4]
        names = [name for name in dict.fromkeys(names) if not name.startswith(_LINK_LOCAL)]
    scheme, query = "https" if https else "http", f"?token={token}" if token else ""
    return [f"{scheme}://{name}:{port}/{query}" for name in names]
