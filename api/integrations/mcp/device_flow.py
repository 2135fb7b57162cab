"""The route that begins the device flow of RFC 8628, and access to its requests in the vault."""

from pydantic import Field
from typing_extensions import TypedDict

from api.http.call import PublicCall
from api.http.failures import OAuthFailure
from api.http.inputs import SnakeCaseInput
from api.http.replies import Reply
from api.http.route import PUBLIC, Rate, Routes
from api.integrations.mcp.oauth import CONSENT_PATH, AccessToken, read_form, refusal, token_answer
from commands.integrations import device_codes
from commands.integrations.agent_access import DEVICE_REQUEST_SECONDS
from commands.integrations.device_codes import DeviceRequest
from infra.errors import Invalid

routes = Routes("Agent access")
POLL_SECONDS = 2


class DeviceForm(SnakeCaseInput):
    client_id: str | None = None
    scope: str | None = Field(None, max_length=1000)


class DeviceCode(TypedDict):
    device_code: str
    user_code: str
    verification_uri: str
    expires_in: int
    interval: int


@routes("POST /mcp/auth/device", PUBLIC, rate=Rate.PUBLIC_ROUTE)
async def ask_for_agent_access(call: PublicCall) -> Reply[DeviceCode] | Reply[OAuthFailure]:
    """Begin the device flow. Send `client_id`, and optionally `scope`, as a form or as JSON."""
    try:
        form = await read_form(call, DeviceForm)
        request = device_codes.new_device_request(call.keys, form.client_id, form.scope)
    except Invalid as invalid:
        return refusal(invalid)
    user_code = device_codes.user_code_of(request["device_code"])
    id = device_codes.vault_id(call.keys, user_code)
    await call.node.reads.run(call.node.store.vault.put, id, request)
    return Reply(
        DeviceCode(
            device_code=request["device_code"],
            user_code=f"{user_code[:4]}-{user_code[4:]}",
            verification_uri=call.node.edge.public_url + CONSENT_PATH,
            expires_in=DEVICE_REQUEST_SECONDS,
            interval=POLL_SECONDS,
        )
    )


async def answer_device_poll(call: PublicCall, device_code: str) -> AccessToken:
    request = await load_device_request(call, device_codes.user_code_of(device_code))
    token, access = await device_codes.redeem_device_code(
        call.unit, call.keys, request, device_code
    )
    return token_answer(token, access)


async def load_device_request(call: PublicCall, user_code: str) -> DeviceRequest | None:
    id = device_codes.vault_id(call.keys, user_code)
    request: DeviceRequest | None = await call.node.reads.run(call.node.store.vault.get, id)
    return request
