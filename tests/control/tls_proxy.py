"""Real nginx on loopback, with the `location` block that the manual gives."""

import atexit
import contextlib
import re
import socket
import subprocess
from pathlib import Path

from tests.control.support import eventually
from tests.rig import needs

MANUAL = Path(__file__).parents[2] / "docs/remote-control.md"
CONFIG = """
daemon off; master_process off; pid nginx.pid;
events {{}}
http {{
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .; access_log off;
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate cert.pem; ssl_certificate_key key.pem;
        {location}
    }}
}}
"""


def free_port():
    """It stays bound, so that no other test is given it. nginx can still listen there."""
    held = socket.socket()
    atexit.register(held.close)
    held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    held.bind(("127.0.0.1", 0))
    return held.getsockname()[1]


@contextlib.contextmanager
def tls_proxy(folder, port, upstream):
    certificate = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test"
    openssl = [needs.program("openssl"), *certificate.split()]
    subprocess.run(openssl, cwd=folder, check=True, capture_output=True)
    location = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    location = location.replace("http://127.0.0.1:7717", upstream)
    (folder / "nginx.conf").write_text(CONFIG.format(port=port, location=location))
    command = [needs.program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(command) as nginx:
        try:
            eventually(lambda: (folder / "nginx.pid").exists() or nginx.poll() is not None)
            yield
        finally:
            nginx.terminate()
