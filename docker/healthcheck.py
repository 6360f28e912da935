"""Exits with 0 if the server in this container is ready."""

import os
import ssl
import sys
from http.client import HTTPConnection, HTTPException, HTTPSConnection

PORT = int(os.environ.get("OPWIRE_PORT") or 8000)


def status(connection):
    connection.request("GET", "/health/ready")
    return connection.getresponse().status


def status_over_tls():
    # The certificate names the public host, not loopback, and nothing secret is sent.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return status(HTTPSConnection("127.0.0.1", PORT, context=context))


try:
    try:
        answer = status(HTTPConnection("127.0.0.1", PORT))
    except (
        ConnectionResetError,
        HTTPException,
    ):  # TLS may come from a flag, which is not seen here.
        answer = status_over_tls()
except (OSError, HTTPException) as error:
    answer = error
sys.exit(0 if answer == 200 else f"/health/ready: {answer}")
