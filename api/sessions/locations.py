"""Where a project or a session works: a local directory, one over SSH, or a sandbox."""

import asyncio
import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from api.http.call import PublicCall
from api.http.inputs import SnakeCaseInput, Strict
from api.http.replies import Reply
from api.http.route import Routes
from commands.access.rules import Action
from infra.errors import Invalid
from infra.ids import new_id
from infra.settings import MemoryMib
from infra.shells.browsing import browse
from infra.shells.local import LocalShell, canonical_directory
from infra.shells.location import WorkLocation, shell_for
from infra.shells.sandbox import scratch_path
from infra.shells.ssh import Ssh, SshShell
from projections.sessions.workdir_views import Browsed, browsed_view

routes = Routes("Agent projects")


def _host(text: str) -> str:
    """Accept only a plain host name, because `ssh` may pass it to a shell in a ProxyCommand."""
    user, at, host = text.strip().rpartition("@")
    if text.strip() and not re.fullmatch(
        r"(\w[\w.@+-]*@)?[\w:][\w.:%-]*", user + at + host, re.ASCII
    ):
        raise ValueError("must be a host name, an address or an alias, with user@ if needed")
    return user + at + host


Path = Annotated[str, Field(max_length=4096), AfterValidator(lambda text: text.strip() and text)]
"""Surrounding spaces are kept, since they may be part of a name. If not, they are dropped later."""


class SshFields(SnakeCaseInput):
    ssh_host: Annotated[str, Field(max_length=300), AfterValidator(_host)] | None = None
    ssh_port: int | None = Field(None, ge=1, le=65535)
    ssh_identity_file: Path | None = Field(None, description="A file on the server.")

    def ssh(self) -> Ssh | None:
        if self.ssh_host:
            return Ssh(self.ssh_host, self.ssh_port, (self.ssh_identity_file or "").strip() or None)
        if self.ssh_port or self.ssh_identity_file:
            raise Invalid.at("body", "ssh_host", "is needed with the other SSH fields")
        return None


class Location(SshFields):
    cwd: Path | None = None


class Browsing(SshFields):
    path: Path | None = None


class LocalBrowsing(SnakeCaseInput):
    path: Path | None = None
    hidden: bool = Field(False, description="Also list the names that begin with a dot.")


class Sandbox(SnakeCaseInput, Strict):
    enabled: bool = False
    no_mount_cwd: bool = Field(
        False, description="Give the sandbox an empty folder of its own, in place of `cwd`."
    )
    memory_mib: MemoryMib | None = Field(
        None, description="The most memory for each command, with all the processes that it starts."
    )

    @model_validator(mode="after")
    def _is_enabled_if_configured(self) -> Self:
        for name in ("no_mount_cwd", "memory_mib"):
            if getattr(self, name) and not self.enabled:
                raise ValueError(f"{name} has no effect unless enabled is true")
        return self


@routes("POST /ssh/browse", Action.USE_AGENTS)
async def browse_ssh(call: PublicCall, body: Browsing) -> Reply[Browsed]:
    """List the subdirectories of a directory on an SSH host, by default the home directory."""
    if (ssh := body.ssh()) is None:
        raise Invalid.at("body", "ssh_host", "Field required")
    return Reply(browsed_view(*await _browse_over(call, ssh, body.path or "")))


@routes("GET /fs/browse", Action.USE_AGENTS)
async def browse_local(call: PublicCall, query: LocalBrowsing) -> Reply[Browsed]:
    """List the subdirectories of a directory on the server, by default the home directory."""
    path, names = await browse(LocalShell("/"), "the server", query.path or "")
    shown = [name for name in names if query.hidden or not name.startswith(".")]
    return Reply(browsed_view(path, shown))


async def _browse_over(call: PublicCall, ssh: Ssh, path: str) -> tuple[str, list[str]]:
    shell = SshShell("/", ssh, call.node.settings.ssh_config)
    return await call.request.once("browse", lambda: browse(shell, ssh.host, path))


async def location_of(call: PublicCall, fields: Location) -> WorkLocation:
    ssh, cwd = fields.ssh(), fields.cwd or ""
    if ssh is None:
        return WorkLocation(await asyncio.to_thread(canonical_directory, cwd))
    canonical, _ = await _browse_over(call, ssh, cwd)
    return WorkLocation(canonical, ssh)


async def sandboxed(call: PublicCall, location: WorkLocation, sandbox: Sandbox) -> WorkLocation:
    """Return the location with a sandbox around it.

    The sandbox is started once now, so that a session whose sandbox cannot start is refused.
    """

    async def prepare() -> WorkLocation:
        settings = call.node.settings
        confined = location._replace(sandboxed=True, memory_mib=sandbox.memory_mib)
        scratch = scratch_path(settings.data_dir, session_id=new_id())
        if sandbox.no_mount_cwd:
            scratch.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            scratch.mkdir(mode=0o700)
            confined = confined._replace(scratch=str(scratch))
        try:
            await shell_for(confined, settings).run("true", {}, seconds=10)
        except Invalid:
            if confined.scratch:
                scratch.rmdir()
            raise
        return confined

    return await call.request.once("sandbox", prepare)
