"""Reading a request's body in the servers that stand in for other services."""

from http.server import BaseHTTPRequestHandler


def read_body(request: BaseHTTPRequestHandler) -> bytes | None:
    """The body, or None if its sender was killed before all of it was sent."""
    length = int(request.headers["Content-Length"])
    body = request.rfile.read(length)
    return body if len(body) == length else None
