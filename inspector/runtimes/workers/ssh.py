"""Starting a worker on another machine, through the user's own ssh client and configuration."""

import base64
import shlex
import zlib
from collections.abc import Sequence
from pathlib import Path

from inspector.errors import InputError

CONNECTION_FAILED = 255
"""The exit code of ssh itself. Any other is the remote program's."""

# ssh keeps the first value that it is given, so the user's own options, which come before these, win.
_DEFAULTS = ("BatchMode=yes", "ConnectTimeout=15", "ServerAliveInterval=15", "RemoteCommand=none")


def ssh_command(host: str, options: Sequence[str], python: str, script: Path) -> tuple[str, ...]:
    """The script travels in the command, so nothing is installed or left on the other machine."""
    if not host or host.startswith("-") or any(character.isspace() for character in host):
        raise InputError(f"{host!r} is not an SSH host. Use host, user@host or a name from your ssh config.")
    packed = base64.b64encode(zlib.compress(script.read_bytes())).decode()
    # `python -c` searches the home folder first, where any numpy.py would hide the real one.
    program = (
        f'import sys;del sys.path[0];import base64,zlib;exec(zlib.decompress(base64.b64decode("{packed}")))'
    )
    # The remote shell would not expand a quoted tilde, and a session starts in the home folder.
    remote = shlex.join(["./" + python[2:] if python.startswith("~/") else python, "-c", program])
    defaults = [word for option in _DEFAULTS for word in ("-o", option)]
    return ("ssh", "-T", *options, *defaults, "--", host, remote)
