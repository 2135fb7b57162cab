"""A private sshd on loopback, with throwaway keys."""

import os
import subprocess

from tests.harness.services import accepts, find_program, free_port
from tests.harness.waiting import wait_for

AS_ANY_USER = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
"""Before a command, it takes from root the power to read what others cannot."""


class Sshd:
    """In `config`, the host `box` is this server. `stranger` is too, but its key is not known."""

    def __init__(self, directory, config):
        self.directory, self.port = directory, free_port()
        for name in ("host", "key", "unknown key"):
            make = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", directory / name]
            subprocess.run(make, check=True)
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)  # noqa: PTH103
        (directory / "known").write_text(f"box {(directory / 'host.pub').read_text()}")
        (directory / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{self.port}\nHostKey {directory}/host\nPidFile none\n"
            f"AuthorizedKeysFile {directory}/key.pub\nStrictModes no\nSetEnv HOME={directory}\n"
            f"ForceCommand echo a login script talks; echo loudly >&2;"
            f' exec {" ".join(AS_ANY_USER)} sh -c "$SSH_ORIGINAL_COMMAND"\n'
        )
        config.write_text(
            f"Host box beyond\nIdentityFile {directory}/key\nHost beyond\nProxyJump box\n"
            f"Host box keyless beyond\nHostKeyAlias box\n"
            f"Host *\nHostName 127.0.0.1\nPort {self.port}\nIdentityAgent none\n"
            f"UserKnownHostsFile {directory}/known\n"
        )
        self.config, self._log = config, directory / "sshd.log"
        options = ["-D", "-f", directory / "sshd_config", "-E", self._log]
        self.process = subprocess.Popen([find_program("sshd"), *options])
        wait_for(lambda: accepts(self.port), what="sshd")

    @property
    def logins(self):
        return self._log.read_text().count("Accepted publickey")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
