"""Which proxy a request takes.

httpx is not left to decide: it raises on an IPv6 range or a bracketed address in NO_PROXY, and it
reads an IPv4 range as a single address.
"""

import ipaddress
import re
from collections.abc import Mapping
from urllib.parse import SplitResult, urlsplit

from hi_codex_notifiers.channel import SetupError

_SCHEMES = ("http", "https", "socks5", "socks5h")
_DEFAULT_PORTS = {"http": 80, "https": 443}
_WITH_PORT = re.compile(r"(\[.*\]|[^:]*):([0-9]{1,5})")


def proxy_for(url: str, proxies: Mapping[str, str]) -> str | None:
    """Pick the URL's proxy from `urllib`'s `getproxies()`. A malformed URL is a ValueError."""
    target = urlsplit(url)
    kind = target.scheme if proxies.get(target.scheme) else "all"
    proxy = proxies.get(kind, "").strip()
    if not proxy or is_exempt(url, proxies):
        return None
    # Desktop settings write socks:// for version 5.
    proxy = re.sub("^socks://", "socks5://", proxy) if "://" in proxy else f"http://{proxy}"
    if not _is_usable(proxy):
        raise SetupError(
            f"{kind.upper()}_PROXY is not the address of an http, https or socks5 proxy. "
            "Set it to one such as http://proxy.example.com:3128, or unset it."
        )
    return proxy


def is_exempt(url: str, proxies: Mapping[str, str]) -> bool:
    """Tell whether NO_PROXY covers the address. A malformed entry covers nothing."""
    target = urlsplit(url)
    entries = proxies.get("no", "").lower().replace(",", " ").split()
    return any(_covers(entry, target) for entry in entries)


def _covers(entry: str, target: SplitResult) -> bool:
    entry = entry.removeprefix(f"{target.scheme}://").rstrip("/")
    if with_port := _WITH_PORT.fullmatch(entry):
        entry = with_port[1]
        if int(with_port[2]) != (target.port or _DEFAULT_PORTS.get(target.scheme)):
            return False
    if entry == "*":
        return True
    host = (target.hostname or "").rstrip(".")
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return f".{host}".endswith(f".{entry.strip('*.')}")
    try:
        return address in ipaddress.ip_network(re.sub(r"[\[\]]", "", entry), strict=False)
    except ValueError:
        return False


def _is_usable(proxy: str) -> bool:
    try:
        parts = urlsplit(proxy)
        return parts.scheme in _SCHEMES and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
