"""The tools that a model may call. A class's docstring and fields are what the model is told."""

import asyncio
from typing import ClassVar, Literal

import orjson
from pydantic import BaseModel, Field, ValidationError

from commands.sessions import children, goals
from commands.sessions.session import GoalStatus, Session, ToolCall
from commands.sessions.views import child_view, goal_view
from infra.errors import Invalid
from infra.log.unit import Unit
from infra.models.calls import Tool
from infra.workspace.files import MAX_RESULTS, Files
from infra.workspace.shell import run_command


class Effect(BaseModel):
    """Acts on the world. It is recorded before it runs, and never runs twice."""

    NAME: ClassVar[str]

    async def run(self, files: Files, cwd: str) -> str:
        return await asyncio.to_thread(self.on_files, files)

    def on_files(self, files: Files) -> str:
        raise NotImplementedError


class Decision(BaseModel):
    """Acts on the session alone, in the same commit as its result."""

    NAME: ClassVar[str]

    async def decide(self, unit: Unit, session: Session) -> object:
        raise NotImplementedError


class Read(Effect):
    """Read a text file."""

    NAME = "read"
    path: str
    offset: int = Field(1, ge=1, description="The first line to read.")
    limit: int | None = Field(None, ge=1, description="How many lines.")

    def on_files(self, files: Files) -> str:
        return files.read(self.path, self.offset, self.limit)


class Write(Effect):
    """Create or replace a file."""

    NAME = "write"
    path: str
    content: str

    def on_files(self, files: Files) -> str:
        files.write(self.path, self.content)
        return f"Wrote {self.path}."


class Edit(Effect):
    """Replace exact text in a file."""

    NAME = "edit"
    path: str
    old_text: str = Field(min_length=1)
    new_text: str
    replace_all: bool = False

    def on_files(self, files: Files) -> str:
        count = files.edit(self.path, self.old_text, self.new_text, self.replace_all)
        return f"Made {count} replacement(s) in {self.path}."


class Glob(Effect):
    """List files that match a pattern, such as **/*.py."""

    NAME = "glob"
    pattern: str = Field(max_length=1000)

    def on_files(self, files: Files) -> str:
        return _listed(files.glob(self.pattern))


class Grep(Effect):
    """Search files for a regular expression."""

    NAME = "grep"
    pattern: str = Field(max_length=1000)
    path: str = "."

    def on_files(self, files: Files) -> str:
        return _listed(files.grep(self.pattern, self.path))


class ExecCommand(Effect):
    """Run a shell command in the session's directory. It gets no input."""

    NAME = "exec_command"
    cmd: str = Field(min_length=1, max_length=30_000)
    timeout_seconds: float = Field(120, gt=0, le=1800)

    async def run(self, files: Files, cwd: str) -> str:
        output, status = await run_command(self.cmd, cwd, self.timeout_seconds)
        if status is None:
            raise Invalid(
                f"{output}\nStopped: it passed {self.timeout_seconds:g} s, or 64 MiB of output."
            )
        if status:
            raise Invalid(f"{output}\nExit status {status}.")
        return output


class CreateGoal(Decision):
    """Set a goal that you will be prompted to go on with until it is complete."""

    NAME = "create_goal"
    objective: str = Field(pattern=r"\S")
    token_budget: int | None = Field(None, gt=0, lt=2**53)

    async def decide(self, unit: Unit, session: Session) -> object:
        return goal_view(goals.create_own_goal(unit, session, self.objective, self.token_budget))


class GetGoal(Decision):
    """Read the session's goal."""

    NAME = "get_goal"

    async def decide(self, unit: Unit, session: Session) -> object:
        return goal_view(session)


class UpdateGoal(Decision):
    """Say that the goal is complete, or that you are blocked."""

    NAME = "update_goal"
    status: Literal["complete", "blocked"]

    async def decide(self, unit: Unit, session: Session) -> object:
        return goal_view(goals.conclude_goal(unit, session, GoalStatus(self.status)))


class Subagent(Decision):
    """Give a task to a subagent. With child_session_id, continue or steer an earlier one."""

    NAME = "subagent"
    description: str = Field(min_length=1, max_length=1000)
    prompt: str = Field(pattern=r"\S")
    child_session_id: str | None = None
    background: bool = Field(False, description="Return at once. Its report comes as a message.")

    async def decide(self, unit: Unit, session: Session) -> object:
        child = await children.delegate(
            unit,
            session,
            description=self.description,
            prompt=self.prompt,
            child_id=self.child_session_id,
            background=self.background,
            call_id=session.running.calls[0].id,
        )
        return child_view(session, child)


class SubagentStatus(Decision):
    """Read a subagent's status and report."""

    NAME = "subagent_status"
    child_session_id: str

    async def decide(self, unit: Unit, session: Session) -> object:
        return child_view(session, children.child_of(session, self.child_session_id))


class SubagentCancel(Decision):
    """Cancel a running subagent."""

    NAME = "subagent_cancel"
    child_session_id: str

    async def decide(self, unit: Unit, session: Session) -> object:
        return child_view(
            session, await children.cancel_child(unit, session, self.child_session_id)
        )


_FOR_CHILDREN: list[type[Effect | Decision]] = [Read, Write, Edit, Glob, Grep, ExecCommand]
_FOR_PARENTS = [
    *_FOR_CHILDREN,
    CreateGoal,
    GetGoal,
    UpdateGoal,
    Subagent,
    SubagentStatus,
    SubagentCancel,
]
_DESCRIBED = {t: Tool(t.NAME, t.__doc__ or "", t.model_json_schema()) for t in _FOR_PARENTS}


def offered_to(session: Session) -> list[Tool]:
    return [_DESCRIBED[tool] for tool in _available(session)]


def parse(session: Session, call: ToolCall) -> Effect | Decision:
    tools = {tool.NAME: tool for tool in _available(session)}
    if call.name not in tools:
        raise Invalid(f"There is no such tool. There are: {', '.join(tools)}.")
    try:
        return tools[call.name].model_validate(_storable(orjson.loads(call.arguments)))
    except orjson.JSONDecodeError as error:
        raise Invalid(f"The arguments are not valid JSON: {error}") from None
    except ValidationError as invalid:
        raise Invalid("; ".join(f"{e['loc'][:1]}: {e['msg']}" for e in invalid.errors())) from None


def _storable(arguments: object) -> object:
    if not isinstance(arguments, dict):
        return arguments
    return {k: v.replace("\0", "\ufffd") if isinstance(v, str) else v for k, v in arguments.items()}


def _available(session: Session) -> list[type[Effect | Decision]]:
    return _FOR_CHILDREN if session.parent_id else _FOR_PARENTS


def _listed(results: list[str]) -> str:
    more = [f"[Only the first {MAX_RESULTS} are shown.]"] if len(results) == MAX_RESULTS else []
    return "\n".join(results + more) or "No matches."
