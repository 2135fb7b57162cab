"""Tools for files and commands."""

from pydantic import Field

from commands.sessions.session import Session
from infra.errors import Invalid
from infra.workspace.files import MAX_RESULTS
from workers.agent.tools.kinds import Bench, Effect


class Read(Effect):
    """Read a text file."""

    NAME = "read"
    path: str
    offset: int = Field(1, ge=1, description="The first line to read.")
    limit: int | None = Field(None, ge=1, description="How many lines.")

    async def run(self, bench: Bench) -> str:
        return await bench.files.read(self.path, self.offset, self.limit)


class Write(Effect):
    """Create or replace a file."""

    NAME = "write"
    path: str
    content: str

    async def run(self, bench: Bench) -> str:
        await bench.files.write(self.path, self.content.encode())
        return f"Wrote {self.path}."


class Edit(Effect):
    """Replace exact text in a file."""

    NAME = "edit"
    path: str
    old_text: str = Field(min_length=1)
    new_text: str
    replace_all: bool = False

    async def run(self, bench: Bench) -> str:
        count = await bench.files.edit(self.path, self.old_text, self.new_text, self.replace_all)
        return f"Made {count} replacement(s) in {self.path}."


class Glob(Effect):
    """List files that match a pattern, such as **/*.py."""

    NAME = "glob"
    pattern: str = Field(max_length=1000)

    async def run(self, bench: Bench) -> str:
        return _listed(await bench.files.glob(self.pattern))


class Grep(Effect):
    """Search files for a Perl-style regular expression."""

    NAME = "grep"
    pattern: str = Field(max_length=1000)
    path: str = "."

    async def run(self, bench: Bench) -> str:
        return _listed(await bench.files.grep(self.pattern, self.path))


class ExecCommand(Effect):
    """Run a shell command in the session's directory. It gets no input."""

    NAME = "exec_command"
    cmd: str = Field(min_length=1, max_length=30_000)
    timeout_seconds: float = Field(120, gt=0, le=1800)

    def to_permit(self, session: Session) -> str | None:
        return None if session.place.sandboxed else self.cmd

    async def run(self, bench: Bench) -> str:
        done = await bench.files.shell.command(self.cmd, self.timeout_seconds)
        output, status = done.text, done.status
        if status is None:
            raise Invalid(
                f"{output}\nStopped: it passed {self.timeout_seconds:g} s, or 64 MiB of output."
            )
        if status:
            raise Invalid(f"{output}\nExit status {status}.")
        return output


def _listed(results: list[str]) -> str:
    more = [f"[Only the first {MAX_RESULTS} are shown.]"] if len(results) == MAX_RESULTS else []
    return "\n".join(results + more) or "No matches."
