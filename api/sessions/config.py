"""Reading and changing the model that one session calls."""

from pydantic import Field

from api.http.call import PublicCall
from api.http.inputs import Id
from api.http.replies import Reply
from api.http.route import Routes
from api.sessions.common import SESSION, session_of
from api.sessions.inputs import Count
from api.sessions.model_configs import ModelFields
from commands.access.rules import Action
from commands.sessions.model.session import Session
from commands.sessions.model_configs import config_named
from commands.sessions.session_models import configure, model_from, model_of, with_changes
from commands.sessions.versions import check_version
from projections.sessions.model_config_views import SessionConfig, session_config_view

routes = Routes("Agent sessions")


class SessionModelChanges(ModelFields):
    model_config_id: Id | None = Field(
        None, description="Take all of this configuration's settings first, and follow its key."
    )
    expected_version: Count | None = Field(None, description="The `config_version` that was read.")


@routes(f"GET {SESSION}/config", Action.USE_AGENTS)
async def get_session_config(call: PublicCall) -> Reply[SessionConfig]:
    """Read a session's model and its settings. A key is never shown."""
    return await _shown(call, await session_of(call))


@routes(f"PATCH {SESSION}/config", Action.USE_AGENTS)
async def change_session_config(
    call: PublicCall, body: SessionModelChanges
) -> Reply[SessionConfig]:
    """Change a session's model, its key or its settings, from its next run on."""
    session = await session_of(call)
    if body.expected_version is not None:
        check_version(body.expected_version, session.config_version)
    if body.model_config_id:
        model = model_from(await config_named(call.unit, body.model_config_id))
    else:
        model = await model_of(call.unit, session)
        if "model_config_id" in body.model_fields_set:
            model = model._replace(model_config_id=None)
    changed = with_changes(call.keys, model, body.changes())
    return await _shown(call, await configure(call.unit, session, changed))


async def _shown(call: PublicCall, session: Session) -> Reply[SessionConfig]:
    model = await model_of(call.unit, session)
    return Reply(session_config_view(call.keys, model, session.config_version))
