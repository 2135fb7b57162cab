"""Posting to a receiver, signed as the Standard Webhooks specification says."""

import asyncio
import base64
import hmac
import time
from contextlib import aclosing, suppress
from email.utils import parsedate_to_datetime

import httpx2

from infra.net.addresses import PrivateAddress
from infra.net.public import PublicOnly

TIMEOUT_SECONDS = 15
MAX_ANSWER_BYTES = 64 * 1024


class DeliveryFailed(Exception):
    """Its message is for admins. It never quotes the answer's body, or the URL's path."""

    def __init__(self, cause: str, status: int | None = None, retry_after: float = 0) -> None:
        super().__init__(cause)
        self.is_gone, self.retry_after = status == httpx2.codes.GONE, retry_after


def secret_of(key: bytes) -> str:
    """Return a signing key in the form that the specification's libraries take."""
    return f"whsec_{base64.b64encode(key).decode()}"


class Receiver:
    def __init__(self, url: str, headers: dict[str, str], key: bytes, *, public_only: bool) -> None:
        self._url, self._key = url, key
        self._client = httpx2.AsyncClient(
            transport=PublicOnly(url) if public_only else None,
            headers={"content-type": "application/json", "user-agent": "Threadlog"},
            timeout=None,  # One limit covers the whole request, however slowly its bytes come.
        )
        self._client.headers.update(headers)

    async def post(self, id: str, body: bytes) -> None:
        """Deliver a payload, or raise `DeliveryFailed`."""
        now = str(int(time.time()))
        signature = hmac.digest(self._key, f"{id}.{now}.".encode() + body, "sha256")
        headers = {
            "webhook-id": id,
            "webhook-timestamp": now,
            "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
        }
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                answer = await self._send(headers, body)
        except TimeoutError:
            raise DeliveryFailed(f"No answer came within {TIMEOUT_SECONDS} seconds.") from None
        except PrivateAddress as refusal:
            raise DeliveryFailed(str(refusal)) from None
        except httpx2.RemoteProtocolError:
            raise DeliveryFailed("The receiver hung up, or did not answer in HTTP.") from None
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
            raise DeliveryFailed(f"The request failed: {_cause_of(error)}.") from None
        if not answer.is_success:
            status = answer.status_code
            note = ", and redirects are not followed" if answer.is_redirect else ""
            wait = _seconds_until(answer.headers.get("retry-after", ""))
            raise DeliveryFailed(f"The receiver answered {status}{note}.", status, wait)

    async def aclose(self) -> None:
        await self._client.aclose()

    async def _send(self, headers: dict[str, str], body: bytes) -> httpx2.Response:
        request = self._client.build_request("POST", self._url, headers=headers, content=body)
        async with aclosing(await self._client.send(request, stream=True)) as answer:
            # The body is read only so that the connection can be used again.
            async for _ in answer.aiter_raw():
                if answer.num_bytes_downloaded > MAX_ANSWER_BYTES:
                    break
        return answer


def _cause_of(error: BaseException) -> str:
    """Return the system's own words for a failure, such as "Connection refused"."""
    outer = type(error).__name__
    while inner := error.__cause__ or error.__context__:
        error = inner.exceptions[0] if isinstance(inner, ExceptionGroup) else inner
    return str(error)[:200] if isinstance(error, OSError) else outer


def _seconds_until(retry_after: str) -> float:
    with suppress(ValueError, OverflowError):
        if retry_after.isdecimal():
            return int(retry_after)
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    return 0
