import getpass
import os
import shutil
import socket
import subprocess
import sys

import psutil
import pytest

import inspector
from inspector.errors import InputError, UnavailableError
from tests.runtimes.stand_ins import build_delegate, install_compiler
from tests.runtimes.test_workers import is_gone, wait_until
from tests.small_models import endless_loop, subtraction, two_outputs

SSHD = shutil.which("sshd", path=os.environ["PATH"] + ":/usr/sbin")
pytestmark = pytest.mark.skipif(not (SSHD and shutil.which("ssh")), reason="OpenSSH is not installed")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """A real sshd on loopback, registered as `far`, whose shell prints a banner as some do."""
    folder = tmp_path_factory.mktemp("ssh")
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\n"
        "StrictModes no\nPidFile none\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n"
        'ForceCommand echo Welcome; eval "$SSH_ORIGINAL_COMMAND"\n'
    )
    (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    (folder / "config").write_text(
        f"Host board\nHostName 127.0.0.1\nPort {port}\nUser {getpass.getuser()}\nIdentitiesOnly yes\n"
        f"IdentityAgent none\nIdentityFile {folder}/user\nUserKnownHostsFile {folder}/known\n"
    )
    if os.geteuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)  # as root, sshd insists on this folder
    with subprocess.Popen([SSHD, "-D", "-e", "-f", folder / "sshd_config"], stderr=subprocess.PIPE) as daemon:
        try:
            assert b"listening" in daemon.stderr.readline()
            options = ["-F", folder / "config"]
            inspector.register_runtime("far", sys.executable, ssh="board", ssh_options=options)
            yield psutil.Process(daemon.pid), options
            inspector.remove_runtime("far")
        finally:
            daemon.terminate()


def test_a_remote_runtime_runs_compares_and_is_probed(server):
    assert [row.status for row in inspector.compare(subtraction(), ["litert", "far"]).rows] == ["same"] * 2
    assert inspector.check(subtraction(), "far").ok


def test_nothing_is_converted_over_there(server):
    with pytest.raises(UnavailableError, match="on another machine"):
        inspector.convert(lambda x: -x, "far", inputs=(1,))


def test_a_hang_over_there_leaves_no_process_over_there(server):
    assert inspector.run(subtraction(), "far").ok
    remote = server[0].children(recursive=True)
    assert any("python" in process.name() for process in remote)
    assert inspector.run(endless_loop(), "far", timeout=1).status == "timeout"
    wait_until(lambda: all(map(is_gone, remote)))


def test_a_model_is_compiled_here_and_runs_on_a_device_over_there(server, tmp_path, monkeypatch):
    install_compiler(tmp_path, monkeypatch)
    inspector.register_edgetpu("coral", on="far", library=build_delegate(tmp_path))
    assert inspector.compare(two_outputs(1), ["litert", "coral"]).ok
    inspector.remove_runtime("coral")


def test_failures_to_connect_and_to_start_are_told_apart(server):
    with pytest.raises(UnavailableError, match=r"no-python.*not found"):
        inspector.register_runtime("other", "no-python; true", ssh="board", ssh_options=server[1])
    strict = [*server[1], "-oUserKnownHostsFile=/dev/null"]
    with pytest.raises(UnavailableError, match="SSH connection failed: Host key"):
        inspector.register_runtime("other", sys.executable, ssh="board", ssh_options=strict)
    with pytest.raises(InputError, match="not an SSH host"):
        inspector.register_runtime("other", ssh="-V")
