"""Tools for files and commands."""

from io import StringIO

from pydantic import Field

from commands.sessions.model.session import Session, ToolResult
from infra.crypto.blanking import BLANK
from infra.errors import Refusal
from infra.shells.search import MAX_RESULTS, Results
from workers.agent.tools.kinds import Effect, ToolContext


class Read(Effect):
    """Read a text file."""

    NAME = "read"
    path: str
    offset: int = Field(1, ge=1, description="The first line to read.")
    limit: int | None = Field(None, ge=1, description="How many lines.")

    async def run(self, context: ToolContext) -> ToolResult:
        file = await context.files.read(self.path)
        if file.blanked == file.text or await context.may_read_credentials(file.path):
            return ToolResult(self._lines_of(file.text))
        note = f"[Each {BLANK} stands for a secret, which only a person can let you read.]"
        return ToolResult(f"{self._lines_of(file.blanked)}\n{note}")

    def _lines_of(self, text: str) -> str:
        return "".join(list(StringIO(text, newline=""))[self.offset - 1 :][: self.limit])


class Write(Effect):
    """Create or replace a file. One that is replaced keeps its kind of line end."""

    NAME = "write"
    path: str
    content: str

    async def run(self, context: ToolContext) -> ToolResult:
        change = await context.files.write(self.path, self.content, context.approve_change)
        return ToolResult(f"Wrote {self.path}.", diff=change.diff)


class Edit(Effect):
    """Replace exact text in a file. A newline stands for the file's own kind of line end."""

    NAME = "edit"
    path: str
    old_text: str = Field(min_length=1)
    new_text: str
    replace_all: bool = False

    async def run(self, context: ToolContext) -> ToolResult:
        count, change = await context.files.edit(
            self.path, self.old_text, self.new_text, self.replace_all, context.approve_change
        )
        return ToolResult(f"Made {count} replacement(s) in {self.path}.", diff=change.diff)


class _Searching(Effect):
    include_ignored: bool = Field(False, description="Also search the files that git ignores.")


class Glob(_Searching):
    """List files that match a pattern, such as **/*.py."""

    NAME = "glob"
    pattern: str = Field(max_length=1000)

    async def run(self, context: ToolContext) -> ToolResult:
        return _listed(await context.search.glob(self.pattern, self.include_ignored))


class Grep(_Searching):
    """Search files for a Perl-style regular expression."""

    NAME = "grep"
    pattern: str = Field(max_length=1000)
    path: str = "."

    async def run(self, context: ToolContext) -> ToolResult:
        return _listed(await context.search.grep(self.pattern, self.path, self.include_ignored))


class ExecCommand(Effect):
    """Run a shell command in the session's directory. It gets no input."""

    NAME = "exec_command"
    cmd: str = Field(min_length=1, max_length=30_000)
    timeout_seconds: float = Field(120, gt=0, le=1800)

    def to_permit(self, session: Session) -> str | None:
        return None if session.place.sandboxed else self.cmd

    async def run(self, context: ToolContext) -> ToolResult:
        try:
            output, status = await context.shell.command(self.cmd, self.timeout_seconds)
        except Refusal as refusal:
            return ToolResult(refusal.message, is_error=True, command_status="spawn_error")
        if status is None:
            note = f"Stopped: it passed {self.timeout_seconds:g} s, or 64 MiB of output."
            return ToolResult(_noted(output, note), is_error=True, command_status="timed_out")
        content = _noted(output, f"Exit status {status}.") if status else output
        return ToolResult(content, bool(status), exit_code=status, command_status="completed")


def _noted(output: str, note: str) -> str:
    return f"{output}\n{note}" if output else note


def _listed(results: Results) -> ToolResult:
    lines = [*results.lines] or ["No matches."]
    if len(results.lines) == MAX_RESULTS:
        lines.append(f"[Only the first {MAX_RESULTS} are shown.]")
    if results.ignored:
        lines.append(
            f"[Skipped {results.ignored:,} file(s) that git ignores."
            " Set include_ignored to search them too.]"
        )
    return ToolResult("\n".join(lines))
