"""Exits with 0 when the spangate in this container answers /readyz, or the path given. The image has no curl."""

import os
import ssl
import sys
from http.client import HTTPConnection, HTTPException, HTTPSConnection


def connect(port: int) -> HTTPConnection:
    if not os.environ.get("SPANGATE_TLS_CERT"):
        return HTTPConnection("127.0.0.1", port, timeout=5)
    # The certificate is for the server's public name, and nothing secret is sent or read here.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return HTTPSConnection("127.0.0.1", port, timeout=5, context=context)


def main(path: str = "/readyz") -> None:
    connection = connect(int(os.environ.get("SPANGATE_HTTP_PORT") or 4318))
    try:
        connection.request("GET", path)
        status = connection.getresponse().status
    except (OSError, HTTPException) as error:
        sys.exit(f"{path}: {error}")
    if status != 200:
        sys.exit(f"{path}: HTTP {status}")


if __name__ == "__main__":
    main(*sys.argv[1:])
