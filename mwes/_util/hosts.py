"""Telling this machine's own addresses from others."""

import ipaddress


def is_loopback(host: str) -> bool:
    """By its spelling alone: a name that merely resolves to this machine may belong to anybody."""
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"
