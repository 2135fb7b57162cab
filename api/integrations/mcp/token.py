"""The token endpoint, at which a client gets its credential in either OAuth flow."""

from pydantic import Field

from api.http.call import PublicCall
from api.http.failures import OAuthFailure
from api.http.inputs import SnakeCaseInput
from api.http.replies import Reply
from api.http.route import PUBLIC, Rate, Routes
from api.integrations.mcp.code_flow import MAX_REQUEST_CHARACTERS, provider_for
from api.integrations.mcp.device_flow import answer_device_poll
from api.integrations.mcp.oauth import (
    CODE_GRANT,
    DEVICE_GRANT,
    GRANT_TYPES,
    AccessToken,
    read_form,
    refusal,
)
from commands.integrations.agent_credentials import OAuthRefusal
from infra.errors import Invalid

routes = Routes("Agent access")


class TokenForm(SnakeCaseInput):
    grant_type: str | None = None
    device_code: str = ""
    client_id: str | None = Field(None, max_length=MAX_REQUEST_CHARACTERS)
    client_secret: str | None = Field(None, max_length=200)
    code: str | None = Field(None, max_length=2 * MAX_REQUEST_CHARACTERS)
    code_verifier: str | None = Field(None, max_length=200)
    redirect_uri: str | None = Field(None, max_length=MAX_REQUEST_CHARACTERS)


@routes("POST /mcp/auth/token", PUBLIC, rate=Rate.PUBLIC_ROUTE)
async def collect_agent_access(call: PublicCall) -> Reply[AccessToken] | Reply[OAuthFailure]:
    """Redeem an authorization code, or poll with a device code. The credential is given once.

    Send `grant_type`, and then either `client_id`, `code`, `code_verifier` and `redirect_uri`, or
    `device_code`.
    """
    try:
        form = await read_form(call, TokenForm)
        if form.grant_type == DEVICE_GRANT:
            return Reply(await answer_device_poll(call, form.device_code))
        if form.grant_type == CODE_GRANT:
            fields = form.model_dump(exclude_none=True, exclude={"device_code"})
            return await (await provider_for(call)).answer_token_request(fields)
        raise OAuthRefusal("unsupported_grant_type", f"They are: {' '.join(GRANT_TYPES)}.")
    except Invalid as invalid:
        return refusal(invalid)
