# Written by `make generate` from the OpenAPI document. Do not edit.

from __future__ import annotations

from collections.abc import Mapping
from datetime import date
from typing import Any, Literal

from .. import frames, schemas
from .._calls import OMITTED, Answer, Call, File, given, segment
from .._cursors import LogCursor
from .base import AsyncBase
from .results import AsyncDownload, AsyncPage
from .subscription import AsyncSubscription


class AsyncOperations(AsyncBase):
    async def post_message(
        self,
        thread_id: str,
        *,
        idempotency_key: str | None = None,
        content: str | None = OMITTED,
        root_message_id: str | None = OMITTED,
        attachment_ids: list[str] | None = OMITTED,
    ) -> Answer[schemas.Posted]:
        """Post a message.

        A retry with the same `Idempotency-Key` answers 200 with the current state of the message
        that the first attempt posted. If the retry's body differs, the response has the header
        `Idempotency-Mismatch: true`.

        `POST /api/threads/{threadId}/messages`

        Args:
            idempotency_key: Makes a retry safe. Each sender has their own keys in a thread.
            content: At most 4,000 characters, stored exactly as sent.
            root_message_id: The message that this replies to.
        """
        return await self._answer(
            Call(
                "POST",
                f"/api/threads/{segment(thread_id)}/messages",
                headers={"Idempotency-Key": idempotency_key},
                body=given(
                    {
                        "content": content,
                        "rootMessageId": root_message_id,
                        "attachmentIds": attachment_ids,
                    }
                ),
                keyed=True,
            )
        )

    async def list_messages(
        self,
        thread_id: str,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        direction: Literal["forward", "backward"] | None = None,
        order: Literal["asc", "desc"] | None = None,
        sender_id: str | None = None,
        root_message_id: str | None = None,
        around: str | None = None,
    ) -> AsyncPage[schemas.ListedMessage]:
        """List a thread's top-level messages, newest first.

        A stream resumed from the answer's `X-Log-Position` repeats nothing and misses nothing.

        `GET /api/threads/{threadId}/messages`

        Args:
            root_message_id: List the replies to this message instead.
            around: Start with the page in whose middle this message is. For a reply, that is a
                page of its root's replies.
        """
        return await self._page(
            Call(
                "GET",
                f"/api/threads/{segment(thread_id)}/messages",
                query={
                    "cursor": cursor,
                    "limit": limit,
                    "direction": direction,
                    "order": order,
                    "senderId": sender_id,
                    "rootMessageId": root_message_id,
                    "around": around,
                },
            )
        )

    async def get_message(self, thread_id: str, message_id: str) -> Answer[schemas.MessageView]:
        """Read a message.

        `GET /api/threads/{threadId}/messages/{messageId}`
        """
        return await self._answer(
            Call("GET", f"/api/threads/{segment(thread_id)}/messages/{segment(message_id)}")
        )

    async def edit_message(
        self, thread_id: str, message_id: str, *, content: str
    ) -> Answer[schemas.MessageView]:
        """Edit your own message.

        `PATCH /api/threads/{threadId}/messages/{messageId}`

        Args:
            content: At most 4,000 characters, stored exactly as sent.
        """
        return await self._answer(
            Call(
                "PATCH",
                f"/api/threads/{segment(thread_id)}/messages/{segment(message_id)}",
                body={"content": content},
            )
        )

    async def delete_message(self, thread_id: str, message_id: str) -> Answer[schemas.MessageView]:
        """Delete your own message, or anyone's if you are an admin.

        The message stays in the thread, with empty content.

        `DELETE /api/threads/{threadId}/messages/{messageId}`
        """
        return await self._answer(
            Call("DELETE", f"/api/threads/{segment(thread_id)}/messages/{segment(message_id)}")
        )

    async def remove_reaction(self, thread_id: str, message_id: str, emoji: str) -> Answer[None]:
        """Add or remove a reaction, given as an emoji or as a name such as `thumbsup`.

        `DELETE /api/threads/{threadId}/messages/{messageId}/reactions/{emoji}`
        """
        return await self._answer(
            Call(
                "DELETE",
                f"/api/threads/{segment(thread_id)}/messages/{segment(message_id)}/reactions/{segment(emoji)}",
            ),
            envelope=None,
        )

    async def add_reaction(self, thread_id: str, message_id: str, emoji: str) -> Answer[None]:
        """Add or remove a reaction, given as an emoji or as a name such as `thumbsup`.

        `PUT /api/threads/{threadId}/messages/{messageId}/reactions/{emoji}`
        """
        return await self._answer(
            Call(
                "PUT",
                f"/api/threads/{segment(thread_id)}/messages/{segment(message_id)}/reactions/{segment(emoji)}",
            ),
            envelope=None,
        )

    def stream_thread(
        self, thread_id: str, *, after: int | None = None
    ) -> AsyncSubscription[frames.WorkspaceFrame, int]:
        """Follow a thread as server-sent events.

        Each event's id is its log position. The stream also sends the control events `ready`,
        `progress`, `reset` and `closed`.

        `GET /api/threads/{threadId}/stream`

        Args:
            after: Replay the events after this log position. 0 replays them all.
        """
        return self._subscribe(
            Call("GET", f"/api/threads/{segment(thread_id)}/stream"), LogCursor(after)
        )

    def stream_events(
        self, *, after: int | None = None
    ) -> AsyncSubscription[frames.WorkspaceFrame, int]:
        """Follow every event that you can see, as server-sent events.

        The stream stays open, and adjusts, as you join and leave channels.

        `GET /api/events/stream`

        Args:
            after: Replay the events after this log position. 0 replays them all.
        """
        return self._subscribe(Call("GET", "/api/events/stream"), LogCursor(after))

    async def list_channels(
        self,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        direction: Literal["forward", "backward"] | None = None,
        q: str | None = None,
        order: Literal["asc", "desc"] | None = None,
        sort: Literal["label", "createdAt"] | None = None,
        team_id: str | None = None,
        include_archived: bool | None = None,
        joined: bool | None = None,
        orphaned: bool | None = None,
    ) -> AsyncPage[schemas.ChannelView]:
        """List the channels that you can see.

        `GET /api/channels`

        Args:
            q: Matches without case or accents.
            joined: List only the channels that you are a member of.
            orphaned: For owners: list the private channels that have no active member.
        """
        return await self._page(
            Call(
                "GET",
                "/api/channels",
                query={
                    "cursor": cursor,
                    "limit": limit,
                    "direction": direction,
                    "q": q,
                    "order": order,
                    "sort": sort,
                    "teamId": team_id,
                    "includeArchived": include_archived,
                    "joined": joined,
                    "orphaned": orphaned,
                },
            )
        )

    async def create_channel(
        self,
        *,
        topic: str | None = OMITTED,
        description: str | None = OMITTED,
        label: str,
        visibility: schemas.Visibility = OMITTED,
        project_id: str | None = OMITTED,
    ) -> Answer[schemas.ChannelView]:
        """Create a channel, with its default thread and its creator as a member.

        `POST /api/channels`
        """
        return await self._answer(
            Call(
                "POST",
                "/api/channels",
                body=given(
                    {
                        "topic": topic,
                        "description": description,
                        "label": label,
                        "visibility": visibility,
                        "projectId": project_id,
                    }
                ),
            )
        )

    async def get_channel(self, channel_id: str) -> Answer[schemas.ChannelView]:
        """Read a channel.

        `GET /api/channels/{channelId}`
        """
        return await self._answer(Call("GET", f"/api/channels/{segment(channel_id)}"))

    async def change_channel(
        self,
        channel_id: str,
        *,
        topic: str | None = OMITTED,
        description: str | None = OMITTED,
        label: str | None = OMITTED,
        visibility: schemas.Visibility | None = OMITTED,
    ) -> Answer[schemas.ChannelView]:
        """Change a channel's label, topic or description. `null` clears either of the last two.

        `PATCH /api/channels/{channelId}`

        Args:
            visibility: It cannot be changed.
        """
        return await self._answer(
            Call(
                "PATCH",
                f"/api/channels/{segment(channel_id)}",
                body=given(
                    {
                        "topic": topic,
                        "description": description,
                        "label": label,
                        "visibility": visibility,
                    }
                ),
            )
        )

    async def change_notifications(
        self, channel_id: str, *, muted: bool
    ) -> Answer[schemas.ChannelView]:
        """Mute a channel for yourself, or unmute it.

        `PATCH /api/channels/{channelId}/notifications`
        """
        return await self._answer(
            Call(
                "PATCH", f"/api/channels/{segment(channel_id)}/notifications", body={"muted": muted}
            )
        )

    async def archive_channel(self, channel_id: str) -> Answer[schemas.ChannelView]:
        """Close a channel to posts, edits and reactions. It can still be read.

        `POST /api/channels/{channelId}/archive`
        """
        return await self._answer(Call("POST", f"/api/channels/{segment(channel_id)}/archive"))

    async def unarchive_channel(self, channel_id: str) -> Answer[schemas.ChannelView]:
        """Open an archived channel again.

        `POST /api/channels/{channelId}/unarchive`
        """
        return await self._answer(Call("POST", f"/api/channels/{segment(channel_id)}/unarchive"))

    async def join_channel(self, channel_id: str) -> Answer[schemas.ChannelView]:
        """Become a member of a public channel.

        `POST /api/channels/{channelId}/join`
        """
        return await self._answer(Call("POST", f"/api/channels/{segment(channel_id)}/join"))

    async def open_direct_channel(self, user_id: str) -> Answer[schemas.ChannelView]:
        """Find or create your direct channel with a user. The status is 201 if it was created.

        `POST /api/dm/{userId}`
        """
        return await self._answer(Call("POST", f"/api/dm/{segment(user_id)}"))

    async def open_conversation(
        self, *, user_ids: list[str] = OMITTED, agent_ids: list[str] = OMITTED
    ) -> Answer[schemas.ChannelView]:
        """Find or create your direct channel with several people, or with agents.

        An agent answers every message in it. The status is 201 if the channel was created.

        `POST /api/channels/conversations`

        Args:
            user_ids: You are always included.
        """
        return await self._answer(
            Call(
                "POST",
                "/api/channels/conversations",
                body=given({"userIds": user_ids, "agentIds": agent_ids}),
            )
        )

    async def list_channel_members(
        self,
        channel_id: str,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        direction: Literal["forward", "backward"] | None = None,
    ) -> AsyncPage[schemas.MemberView]:
        """List a channel's members, in the order that they joined.

        `GET /api/channels/{channelId}/members`
        """
        return await self._page(
            Call(
                "GET",
                f"/api/channels/{segment(channel_id)}/members",
                query={"cursor": cursor, "limit": limit, "direction": direction},
            )
        )

    async def add_channel_member(self, channel_id: str, *, user_id: str) -> Answer[None]:
        """Add a member to a channel that you manage.

        An owner may also add one to a private channel that has no active member.

        `POST /api/channels/{channelId}/members`
        """
        return await self._answer(
            Call("POST", f"/api/channels/{segment(channel_id)}/members", body={"userId": user_id}),
            envelope=None,
        )

    async def remove_channel_member(self, channel_id: str, user_id: str) -> Answer[None]:
        """Leave a channel, or remove a member from a channel that you manage.

        `DELETE /api/channels/{channelId}/members/{userId}`
        """
        return await self._answer(
            Call("DELETE", f"/api/channels/{segment(channel_id)}/members/{segment(user_id)}"),
            envelope=None,
        )

    async def list_threads(
        self,
        channel_id: str,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        direction: Literal["forward", "backward"] | None = None,
    ) -> AsyncPage[schemas.ThreadView]:
        """List a channel's threads, oldest first.

        `GET /api/channels/{channelId}/threads`
        """
        return await self._page(
            Call(
                "GET",
                f"/api/channels/{segment(channel_id)}/threads",
                query={"cursor": cursor, "limit": limit, "direction": direction},
            )
        )

    async def create_thread(
        self, channel_id: str, *, title: str | None = OMITTED
    ) -> Answer[schemas.ThreadView]:
        """Start another thread in a channel.

        `POST /api/channels/{channelId}/threads`
        """
        return await self._answer(
            Call(
                "POST", f"/api/channels/{segment(channel_id)}/threads", body=given({"title": title})
            )
        )

    async def list_unread_messages(
        self,
        thread_id: str,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        direction: Literal["forward", "backward"] | None = None,
    ) -> AsyncPage[schemas.MessageView]:
        """List the messages and replies that count as unread for you in a thread, oldest first.

        `GET /api/threads/{threadId}/unread`
        """
        return await self._page(
            Call(
                "GET",
                f"/api/threads/{segment(thread_id)}/unread",
                query={"cursor": cursor, "limit": limit, "direction": direction},
            )
        )

    async def mark_thread_read(
        self, thread_id: str, *, last_read_message_id: str | None = OMITTED
    ) -> Answer[schemas.MarkerView]:
        """Mark a thread as read up to a message, or up to its end if you name none.

        Your read marker only moves forward.

        `POST /api/threads/{threadId}/read`
        """
        return await self._answer(
            Call(
                "POST",
                f"/api/threads/{segment(thread_id)}/read",
                body=given({"lastReadMessageId": last_read_message_id}),
            )
        )

    async def parse_markdown(
        self, *, texts: list[str]
    ) -> Answer[list[list[schemas.MarkdownElement]]]:
        """Parse each text into a tree of elements. Nothing is stored.

        HTML stays text, a picture becomes a link to it, and a link leads only to the web or to
        mail.

        `POST /api/markdown`
        """
        return await self._answer(Call("POST", "/api/markdown", body={"texts": texts}))

    async def list_alerts(
        self,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        direction: Literal["forward", "backward"] | None = None,
        unread: bool | None = None,
    ) -> AsyncPage[schemas.AlertView]:
        """List your alerts, newest first.

        `GET /api/alerts`

        Args:
            unread: List only the alerts that are unread.
        """
        return await self._page(
            Call(
                "GET",
                "/api/alerts",
                query={"cursor": cursor, "limit": limit, "direction": direction, "unread": unread},
            )
        )

    async def summarize_alerts(self) -> Answer[schemas.AlertSummary]:
        """Count your unread alerts.

        `GET /api/alerts/summary`
        """
        return await self._answer(Call("GET", "/api/alerts/summary"))

    async def read_alerts(
        self, *, ids: list[str] | None = OMITTED, all: Literal[True] | None = OMITTED
    ) -> Answer[schemas.AlertSummary]:
        """Mark some of your alerts as read, or all. An id that is not of an unread one is ignored.

        `POST /api/alerts/read`
        """
        return await self._answer(
            Call("POST", "/api/alerts/read", body=given({"ids": ids, "all": all}))
        )

    async def follow_conversation(
        self, thread_id: str, message_id: str, *, following: bool
    ) -> Answer[schemas.FollowView]:
        """Follow a message's replies, or stop. Replying to it follows it again.

        `PUT /api/threads/{threadId}/messages/{messageId}/follow`
        """
        return await self._answer(
            Call(
                "PUT",
                f"/api/threads/{segment(thread_id)}/messages/{segment(message_id)}/follow",
                body={"following": following},
            )
        )

    async def list_followed_conversations(
        self,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        direction: Literal["forward", "backward"] | None = None,
    ) -> AsyncPage[schemas.FollowedConversation]:
        """List the conversations that you follow, starting with the one that has the newest reply.

        `GET /api/threads/activity`
        """
        return await self._page(
            Call(
                "GET",
                "/api/threads/activity",
                query={"cursor": cursor, "limit": limit, "direction": direction},
            )
        )

    async def search_messages(
        self,
        *,
        time_zone: str | None = None,
        from_: date | str | None = None,
        to: date | str | None = None,
        cursor: str | None = None,
        limit: int | None = None,
        direction: Literal["forward", "backward"] | None = None,
        q: str,
        channel_id: str | None = None,
        sender_id: str | None = None,
    ) -> AsyncPage[schemas.FoundMessage]:
        """Search the messages in the channels that you can read. Case and accents do not matter.

        `GET /api/messages/search`

        Args:
            time_zone: An IANA name, for dates and for times with no offset. The default is UTC.
            from_: Inclusive.
            to: Inclusive. A date covers its whole day.
            q: Each word must be a word or the start of one. There are no operators.
        """
        return await self._page(
            Call(
                "GET",
                "/api/messages/search",
                query={
                    "timeZone": time_zone,
                    "from": from_,
                    "to": to,
                    "cursor": cursor,
                    "limit": limit,
                    "direction": direction,
                    "q": q,
                    "channelId": channel_id,
                    "senderId": sender_id,
                },
            )
        )

    async def upload_file(self, file: File) -> Answer[schemas.AttachmentView]:
        """Upload one file of at most 25 MiB. It is removed after a day, unless it is attached.

        `POST /api/uploads`

        Args:
            file: A path, or `(name, bytes)`, or `(name, bytes, media type)`.
        """
        return await self._upload(Call("POST", "/api/uploads"), file)

    async def download_file(self, attachment_id: str, *, range: str | None = None) -> AsyncDownload:
        """Download a file. You must be its uploader, or be able to read its message.

        `GET /api/attachments/{attachmentId}`

        Args:
            range: One range of bytes.
        """
        return await self._download(
            Call("GET", f"/api/attachments/{segment(attachment_id)}", headers={"Range": range})
        )

    async def create_hook(self, channel_id: str, *, name: str) -> Answer[schemas.CreatedHook]:
        """Create a hook. Only this response has its `url`, with which anyone can post here.

        `POST /api/channels/{channelId}/hooks`

        Args:
            name: Its messages are shown under this name.
        """
        return await self._answer(
            Call("POST", f"/api/channels/{segment(channel_id)}/hooks", body={"name": name})
        )

    async def list_hooks(
        self,
        channel_id: str,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        direction: Literal["forward", "backward"] | None = None,
    ) -> AsyncPage[schemas.HookView]:
        """List a channel's hooks that have not been revoked, oldest first.

        `GET /api/channels/{channelId}/hooks`
        """
        return await self._page(
            Call(
                "GET",
                f"/api/channels/{segment(channel_id)}/hooks",
                query={"cursor": cursor, "limit": limit, "direction": direction},
            )
        )

    async def enable_hook(self, channel_id: str, hook_id: str) -> Answer[schemas.HookView]:
        """Enable a suspended hook, or take over another manager's.

        It keeps its URL, and works for as long as you may post in the channel.

        `POST /api/channels/{channelId}/hooks/{hookId}/enable`
        """
        return await self._answer(
            Call("POST", f"/api/channels/{segment(channel_id)}/hooks/{segment(hook_id)}/enable")
        )

    async def revoke_hook(self, channel_id: str, hook_id: str) -> Answer[None]:
        """Revoke a hook for good. Its messages stay.

        `DELETE /api/channels/{channelId}/hooks/{hookId}`
        """
        return await self._answer(
            Call("DELETE", f"/api/channels/{segment(channel_id)}/hooks/{segment(hook_id)}"),
            envelope=None,
        )

    async def post_to_hook(
        self,
        token: str,
        *,
        idempotency_key: str | None = None,
        text: str | None = OMITTED,
        blocks: list[Mapping[str, Any]] | None = OMITTED,
        attachments: list[Mapping[str, Any]] | None = OMITTED,
        mrkdwn: bool | None = OMITTED,
    ) -> Answer[str]:
        """Post a message in Slack's incoming-webhook format. The response is the text `ok`.

        The body is JSON, whatever its `Content-Type`, or a form with JSON in the field
        `payload`.

        `POST /api/hooks/{token}`

        Args:
            idempotency_key: Makes a retry safe. Each hook has its own keys.
            text: In Slack's markup.
            mrkdwn: If false, `text` is shown as it was typed.
        """
        return await self._text(
            Call(
                "POST",
                f"/api/hooks/{segment(token)}",
                headers={"Idempotency-Key": idempotency_key},
                body=given(
                    {"text": text, "blocks": blocks, "attachments": attachments, "mrkdwn": mrkdwn}
                ),
                public=True,
                keyed=True,
            )
        )

    async def list_agents(
        self,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        direction: Literal["forward", "backward"] | None = None,
        q: str | None = None,
        order: Literal["asc", "desc"] | None = None,
        sort: Literal["name", "createdAt"] | None = None,
    ) -> AsyncPage[schemas.AgentView]:
        """List the organization's agents.

        `GET /api/agents`

        Args:
            q: Matches without case or accents.
        """
        return await self._page(
            Call(
                "GET",
                "/api/agents",
                query={
                    "cursor": cursor,
                    "limit": limit,
                    "direction": direction,
                    "q": q,
                    "order": order,
                    "sort": sort,
                },
            )
        )

    async def create_agent(
        self,
        *,
        name: str,
        system_prompt: str | None = OMITTED,
        routing_profile_id: str | None = OMITTED,
    ) -> Answer[schemas.AgentView]:
        """Create an agent. People can mention it as `@name` in the channels that it is bound to.

        `POST /api/agents`

        Args:
            system_prompt: Everyone can read it.
            routing_profile_id: Null means the default profile.
        """
        return await self._answer(
            Call(
                "POST",
                "/api/agents",
                body=given(
                    {
                        "name": name,
                        "systemPrompt": system_prompt,
                        "routingProfileId": routing_profile_id,
                    }
                ),
            )
        )

    async def get_agent(self, agent_id: str) -> Answer[schemas.AgentView]:
        """Read an agent.

        `GET /api/agents/{agentId}`
        """
        return await self._answer(Call("GET", f"/api/agents/{segment(agent_id)}"))

    async def change_agent(
        self,
        agent_id: str,
        *,
        name: str | None = OMITTED,
        system_prompt: str | None = OMITTED,
        routing_profile_id: str | None = OMITTED,
    ) -> Answer[schemas.AgentView]:
        """Change an agent. A field that is left out keeps its value, and null clears it.

        `PATCH /api/agents/{agentId}`

        Args:
            system_prompt: Everyone can read it.
            routing_profile_id: Null means the default profile.
        """
        return await self._answer(
            Call(
                "PATCH",
                f"/api/agents/{segment(agent_id)}",
                body=given(
                    {
                        "name": name,
                        "systemPrompt": system_prompt,
                        "routingProfileId": routing_profile_id,
                    }
                ),
            )
        )

    async def delete_agent(self, agent_id: str) -> Answer[None]:
        """Delete an agent. Its messages stay, and its runs stop at their next step.

        `DELETE /api/agents/{agentId}`
        """
        return await self._answer(Call("DELETE", f"/api/agents/{segment(agent_id)}"), envelope=None)

    async def bind_agent(
        self, agent_id: str, *, channel_id: str, trigger_message_id: str | None = OMITTED
    ) -> Answer[schemas.AgentBindingView]:
        """Add an agent to a channel that you manage, or to a direct channel that you are in.

        `POST /api/agents/{agentId}/bindings`

        Args:
            trigger_message_id: A message for the agent to answer.
        """
        return await self._answer(
            Call(
                "POST",
                f"/api/agents/{segment(agent_id)}/bindings",
                body=given({"channelId": channel_id, "triggerMessageId": trigger_message_id}),
            )
        )

    async def unbind_agent(self, agent_id: str, channel_id: str) -> Answer[None]:
        """Remove an agent from a channel. Its runs there stop at their next step.

        `DELETE /api/agents/{agentId}/bindings/{channelId}`
        """
        return await self._answer(
            Call("DELETE", f"/api/agents/{segment(agent_id)}/bindings/{segment(channel_id)}"),
            envelope=None,
        )

    async def list_runs(
        self,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        direction: Literal["forward", "backward"] | None = None,
        channel_id: str | None = None,
        agent_id: str | None = None,
        status: Literal["queued", "running", "waiting_approval", "completed", "failed", "cancelled"]
        | None = None,
    ) -> AsyncPage[schemas.RunView]:
        """List the runs in the channels that you can read, newest first.

        `GET /api/runs`
        """
        return await self._page(
            Call(
                "GET",
                "/api/runs",
                query={
                    "cursor": cursor,
                    "limit": limit,
                    "direction": direction,
                    "channelId": channel_id,
                    "agentId": agent_id,
                    "status": status,
                },
            )
        )

    async def get_run(self, run_id: str) -> Answer[schemas.RunView]:
        """Read a run.

        `GET /api/runs/{runId}`
        """
        return await self._answer(Call("GET", f"/api/runs/{segment(run_id)}"))

    async def cancel_chat_run(self, run_id: str) -> Answer[schemas.RunView]:
        """Cancel a run, unless it has already ended. The agent posts no reply.

        `POST /api/runs/{runId}/cancel`
        """
        return await self._answer(Call("POST", f"/api/runs/{segment(run_id)}/cancel"))

    async def restart_run(self, run_id: str) -> Answer[schemas.RunView]:
        """Start a new run for the message or the delivery that a failed or cancelled run had.

        `POST /api/runs/{runId}/restart`
        """
        return await self._answer(Call("POST", f"/api/runs/{segment(run_id)}/restart"))

    async def list_approvals(
        self,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        direction: Literal["forward", "backward"] | None = None,
        channel_id: str | None = None,
        agent_id: str | None = None,
        status: Literal["pending", "approved", "rejected", "expired", "cancelled"] | None = None,
    ) -> AsyncPage[schemas.ApprovalView]:
        """List the approvals in the channels that you can read, newest first.

        `GET /api/approvals`
        """
        return await self._page(
            Call(
                "GET",
                "/api/approvals",
                query={
                    "cursor": cursor,
                    "limit": limit,
                    "direction": direction,
                    "channelId": channel_id,
                    "agentId": agent_id,
                    "status": status,
                },
            )
        )

    async def get_approval(self, approval_id: str) -> Answer[schemas.ApprovalView]:
        """Read an approval.

        `GET /api/approvals/{approvalId}`
        """
        return await self._answer(Call("GET", f"/api/approvals/{segment(approval_id)}"))

    async def resolve_approval(
        self,
        approval_id: str,
        *,
        resolution: Literal["approved", "rejected"],
        note: str | None = OMITTED,
    ) -> Answer[schemas.ApprovalView]:
        """Approve or reject one tool call. To approve `publish_page`, you must be able to publish.

        `POST /api/approvals/{approvalId}/resolve`
        """
        return await self._answer(
            Call(
                "POST",
                f"/api/approvals/{segment(approval_id)}/resolve",
                body=given({"resolution": resolution, "note": note}),
            )
        )

    async def list_providers_of_models(
        self,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        direction: Literal["forward", "backward"] | None = None,
    ) -> AsyncPage[schemas.ModelProviderView]:
        """List the organization's model providers, oldest first.

        `GET /api/inference/providers`
        """
        return await self._page(
            Call(
                "GET",
                "/api/inference/providers",
                query={"cursor": cursor, "limit": limit, "direction": direction},
            )
        )

    async def create_provider(
        self,
        *,
        provider_key: str | None = OMITTED,
        backend: Literal["openai-chat-completions", "openai-responses", "anthropic-messages"]
        | None = OMITTED,
        base_url: str | None = OMITTED,
        api_key: str | None = OMITTED,
        extra_headers: Mapping[str, str] | None = OMITTED,
    ) -> Answer[schemas.ModelProviderView]:
        """Create a model provider. `providerKey` and `backend` are required.

        `POST /api/inference/providers`

        Args:
            base_url: Only a super admin may set a private address.
            api_key: It is never returned. Changing `baseUrl` or `backend` clears it.
            extra_headers: They are never returned. Changing `baseUrl` or `backend` clears them.
        """
        return await self._answer(
            Call(
                "POST",
                "/api/inference/providers",
                body=given(
                    {
                        "providerKey": provider_key,
                        "backend": backend,
                        "baseUrl": base_url,
                        "apiKey": api_key,
                        "extraHeaders": extra_headers,
                    }
                ),
            )
        )

    async def get_provider(self, item_id: str) -> Answer[schemas.ModelProviderView]:
        """Read a model provider.

        `GET /api/inference/providers/{itemId}`
        """
        return await self._answer(Call("GET", f"/api/inference/providers/{segment(item_id)}"))

    async def change_provider(
        self,
        item_id: str,
        *,
        provider_key: str | None = OMITTED,
        backend: Literal["openai-chat-completions", "openai-responses", "anthropic-messages"]
        | None = OMITTED,
        base_url: str | None = OMITTED,
        api_key: str | None = OMITTED,
        extra_headers: Mapping[str, str] | None = OMITTED,
    ) -> Answer[schemas.ModelProviderView]:
        """Change a model provider. A field that is left out keeps its value.

        `PATCH /api/inference/providers/{itemId}`

        Args:
            base_url: Only a super admin may set a private address.
            api_key: It is never returned. Changing `baseUrl` or `backend` clears it.
            extra_headers: They are never returned. Changing `baseUrl` or `backend` clears them.
        """
        return await self._answer(
            Call(
                "PATCH",
                f"/api/inference/providers/{segment(item_id)}",
                body=given(
                    {
                        "providerKey": provider_key,
                        "backend": backend,
                        "baseUrl": base_url,
                        "apiKey": api_key,
                        "extraHeaders": extra_headers,
                    }
                ),
            )
        )

    async def delete_provider(self, item_id: str) -> Answer[None]:
        """Delete a model provider. This is refused while a model uses it.

        `DELETE /api/inference/providers/{itemId}`
        """
        return await self._answer(
            Call("DELETE", f"/api/inference/providers/{segment(item_id)}"), envelope=None
        )

    async def list_models(
        self,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        direction: Literal["forward", "backward"] | None = None,
    ) -> AsyncPage[schemas.ModelView]:
        """List the organization's models, oldest first.

        `GET /api/inference/models`
        """
        return await self._page(
            Call(
                "GET",
                "/api/inference/models",
                query={"cursor": cursor, "limit": limit, "direction": direction},
            )
        )

    async def create_model(
        self,
        *,
        provider_id: str | None = OMITTED,
        model: str | None = OMITTED,
        context_window: int | None = OMITTED,
        reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
        | None = OMITTED,
        max_tokens: int | None = OMITTED,
    ) -> Answer[schemas.ModelView]:
        """Create a model. `providerId` and `model` are required.

        `POST /api/inference/models`
        """
        return await self._answer(
            Call(
                "POST",
                "/api/inference/models",
                body=given(
                    {
                        "providerId": provider_id,
                        "model": model,
                        "contextWindow": context_window,
                        "reasoningEffort": reasoning_effort,
                        "maxTokens": max_tokens,
                    }
                ),
            )
        )

    async def get_model(self, item_id: str) -> Answer[schemas.ModelView]:
        """Read a model.

        `GET /api/inference/models/{itemId}`
        """
        return await self._answer(Call("GET", f"/api/inference/models/{segment(item_id)}"))

    async def change_model(
        self,
        item_id: str,
        *,
        provider_id: str | None = OMITTED,
        model: str | None = OMITTED,
        context_window: int | None = OMITTED,
        reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
        | None = OMITTED,
        max_tokens: int | None = OMITTED,
    ) -> Answer[schemas.ModelView]:
        """Change a model. A field that is left out keeps its value.

        `PATCH /api/inference/models/{itemId}`
        """
        return await self._answer(
            Call(
                "PATCH",
                f"/api/inference/models/{segment(item_id)}",
                body=given(
                    {
                        "providerId": provider_id,
                        "model": model,
                        "contextWindow": context_window,
                        "reasoningEffort": reasoning_effort,
                        "maxTokens": max_tokens,
                    }
                ),
            )
        )

    async def delete_model(self, item_id: str) -> Answer[None]:
        """Delete a model. This is refused while a routing profile uses it.

        `DELETE /api/inference/models/{itemId}`
        """
        return await self._answer(
            Call("DELETE", f"/api/inference/models/{segment(item_id)}"), envelope=None
        )

    async def list_routing_profiles(
        self,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        direction: Literal["forward", "backward"] | None = None,
    ) -> AsyncPage[schemas.ProfileView]:
        """List the organization's routing profiles, oldest first.

        `GET /api/inference/routing-profiles`
        """
        return await self._page(
            Call(
                "GET",
                "/api/inference/routing-profiles",
                query={"cursor": cursor, "limit": limit, "direction": direction},
            )
        )

    async def create_routing_profile(
        self,
        *,
        label: str | None = OMITTED,
        model_ids: list[str] | None = OMITTED,
        default: bool | None = OMITTED,
    ) -> Answer[schemas.ProfileView]:
        """Create a routing profile. `label` and `modelIds` are required.

        `POST /api/inference/routing-profiles`

        Args:
            model_ids: The models to try, in order.
            default: The first profile becomes the default, unless this is false.
        """
        return await self._answer(
            Call(
                "POST",
                "/api/inference/routing-profiles",
                body=given({"label": label, "modelIds": model_ids, "default": default}),
            )
        )

    async def get_routing_profile(self, item_id: str) -> Answer[schemas.ProfileView]:
        """Read a routing profile.

        `GET /api/inference/routing-profiles/{itemId}`
        """
        return await self._answer(
            Call("GET", f"/api/inference/routing-profiles/{segment(item_id)}")
        )

    async def change_routing_profile(
        self,
        item_id: str,
        *,
        label: str | None = OMITTED,
        model_ids: list[str] | None = OMITTED,
        default: bool | None = OMITTED,
    ) -> Answer[schemas.ProfileView]:
        """Change a routing profile. A field that is left out keeps its value.

        `PATCH /api/inference/routing-profiles/{itemId}`

        Args:
            model_ids: The models to try, in order.
            default: The first profile becomes the default, unless this is false.
        """
        return await self._answer(
            Call(
                "PATCH",
                f"/api/inference/routing-profiles/{segment(item_id)}",
                body=given({"label": label, "modelIds": model_ids, "default": default}),
            )
        )

    async def delete_routing_profile(self, item_id: str) -> Answer[None]:
        """Delete a routing profile. This is refused while an agent uses it.

        `DELETE /api/inference/routing-profiles/{itemId}`
        """
        return await self._answer(
            Call("DELETE", f"/api/inference/routing-profiles/{segment(item_id)}"), envelope=None
        )

    async def list_triggers(
        self,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        direction: Literal["forward", "backward"] | None = None,
    ) -> AsyncPage[schemas.TriggerView]:
        """List the triggers in the channels that you can read, oldest first.

        `GET /api/triggers`
        """
        return await self._page(
            Call(
                "GET",
                "/api/triggers",
                query={"cursor": cursor, "limit": limit, "direction": direction},
            )
        )

    async def list_agent_triggers(
        self,
        agent_id: str,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        direction: Literal["forward", "backward"] | None = None,
    ) -> AsyncPage[schemas.TriggerView]:
        """List an agent's triggers in the channels that you can read, oldest first.

        `GET /api/agents/{agentId}/triggers`
        """
        return await self._page(
            Call(
                "GET",
                f"/api/agents/{segment(agent_id)}/triggers",
                query={"cursor": cursor, "limit": limit, "direction": direction},
            )
        )

    async def create_trigger(
        self,
        agent_id: str,
        *,
        type: Literal["scheduled", "interval", "webhook", "manual"],
        name: str | None = OMITTED,
        prompt: str,
        config: schemas.TriggerConfig = OMITTED,
        target_channel_id: str,
    ) -> Answer[schemas.CreatedTrigger]:
        """Create a trigger, which runs with your rights. Only this response has a webhook's secret.

        `POST /api/agents/{agentId}/triggers`

        Args:
            prompt: What the agent is asked to do each time.
            target_channel_id: A channel that the agent is bound to.
        """
        return await self._answer(
            Call(
                "POST",
                f"/api/agents/{segment(agent_id)}/triggers",
                body=given(
                    {
                        "type": type,
                        "name": name,
                        "prompt": prompt,
                        "config": config,
                        "targetChannelId": target_channel_id,
                    }
                ),
            )
        )

    async def get_trigger(self, trigger_id: str) -> Answer[schemas.TriggerView]:
        """Read a trigger.

        `GET /api/triggers/{triggerId}`
        """
        return await self._answer(Call("GET", f"/api/triggers/{segment(trigger_id)}"))

    async def change_trigger(
        self,
        trigger_id: str,
        *,
        type: Literal["scheduled", "interval", "webhook", "manual"] | None = OMITTED,
        name: str | None = OMITTED,
        prompt: str | None = OMITTED,
        config: schemas.TriggerConfig | None = OMITTED,
        target_channel_id: str | None = OMITTED,
    ) -> Answer[schemas.TriggerView]:
        """Change a trigger, which then runs with your rights. A field that is left out is kept.

        `PUT /api/triggers/{triggerId}`

        Args:
            type: It cannot change.
        """
        return await self._answer(
            Call(
                "PUT",
                f"/api/triggers/{segment(trigger_id)}",
                body=given(
                    {
                        "type": type,
                        "name": name,
                        "prompt": prompt,
                        "config": config,
                        "targetChannelId": target_channel_id,
                    }
                ),
            )
        )

    async def delete_trigger(self, trigger_id: str) -> Answer[None]:
        """Delete a trigger. Its runs stop at their next step.

        `DELETE /api/triggers/{triggerId}`
        """
        return await self._answer(
            Call("DELETE", f"/api/triggers/{segment(trigger_id)}"), envelope=None
        )

    async def pause_trigger(self, trigger_id: str) -> Answer[schemas.TriggerView]:
        """Stop a trigger from firing. The runs that it has started go on.

        `POST /api/triggers/{triggerId}/pause`
        """
        return await self._answer(Call("POST", f"/api/triggers/{segment(trigger_id)}/pause"))

    async def resume_trigger(self, trigger_id: str) -> Answer[schemas.TriggerView]:
        """Resume a paused trigger, with your rights. The times that it missed are not made up.

        `POST /api/triggers/{triggerId}/resume`
        """
        return await self._answer(Call("POST", f"/api/triggers/{segment(trigger_id)}/resume"))

    async def fire_trigger(
        self,
        trigger_id: str,
        *,
        idempotency_key: str | None = None,
        payload: schemas.JsonValue = OMITTED,
    ) -> Answer[schemas.FiredView]:
        """Fire a trigger of any type now. Its schedule is not affected.

        `POST /api/triggers/{triggerId}/fire`

        Args:
            idempotency_key: Required. A repeat of a key starts nothing.
            payload: The model is given it as outside data.
        """
        return await self._answer(
            Call(
                "POST",
                f"/api/triggers/{segment(trigger_id)}/fire",
                headers={"Idempotency-Key": idempotency_key},
                body=given({"payload": payload}),
                keyed=True,
            )
        )

    async def post_to_trigger(
        self,
        trigger_id: str,
        *,
        x_nessie_signature: str | None = None,
        x_nessie_delivery_id: str | None = None,
    ) -> Answer[schemas.FiredView]:
        """Fire a trigger of the type `webhook`. The body is any text, signed with its secret.

        GitHub's headers work too, and its `ping` starts nothing.

        `POST /api/triggers/{triggerId}/webhook`

        Args:
            x_nessie_signature: The HMAC-SHA256 of the body, in hex, with or without `sha256=`.
            x_nessie_delivery_id: A repeat of an id starts nothing.
        """
        return await self._answer(
            Call(
                "POST",
                f"/api/triggers/{segment(trigger_id)}/webhook",
                headers={
                    "X-Nessie-Signature": x_nessie_signature,
                    "X-Nessie-Delivery-Id": x_nessie_delivery_id,
                },
                public=True,
            )
        )

    async def list_trigger_history(
        self,
        trigger_id: str,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        direction: Literal["forward", "backward"] | None = None,
    ) -> AsyncPage[schemas.DeliveryWithRun]:
        """List a trigger's firings with their runs, newest first.

        `GET /api/triggers/{triggerId}/history`
        """
        return await self._page(
            Call(
                "GET",
                f"/api/triggers/{segment(trigger_id)}/history",
                query={"cursor": cursor, "limit": limit, "direction": direction},
            )
        )

    async def list_agent_mcp_servers(
        self,
        agent_id: str,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        direction: Literal["forward", "backward"] | None = None,
    ) -> AsyncPage[schemas.AgentServerView]:
        """List an agent's MCP servers, by name.

        `GET /api/agents/{agentId}/mcp-servers`
        """
        return await self._page(
            Call(
                "GET",
                f"/api/agents/{segment(agent_id)}/mcp-servers",
                query={"cursor": cursor, "limit": limit, "direction": direction},
            )
        )

    async def add_agent_mcp_server(
        self,
        agent_id: str,
        *,
        name: str,
        url: str,
        allowed_tools: list[str],
        credentials: list[schemas.SecretReference] = OMITTED,
        timeout_seconds: float = OMITTED,
    ) -> Answer[schemas.AgentServerView]:
        """Give an agent some of an MCP server's tools. This connects to the server, to list them.

        `POST /api/agents/{agentId}/mcp-servers`

        Args:
            url: A streamable HTTP server. A private one takes a super admin.
        """
        return await self._answer(
            Call(
                "POST",
                f"/api/agents/{segment(agent_id)}/mcp-servers",
                body=given(
                    {
                        "name": name,
                        "url": url,
                        "allowedTools": allowed_tools,
                        "credentials": credentials,
                        "timeoutSeconds": timeout_seconds,
                    }
                ),
            )
        )

    async def change_agent_mcp_server(
        self,
        agent_id: str,
        server_id: str,
        *,
        url: str | None = OMITTED,
        allowed_tools: list[str] | None = OMITTED,
        credentials: list[schemas.SecretReference] | None = OMITTED,
        timeout_seconds: float | None = OMITTED,
    ) -> Answer[schemas.AgentServerView]:
        """Change a server, and list its tools again. Its secrets are then used by your grants.

        `PATCH /api/agents/{agentId}/mcp-servers/{serverId}`
        """
        return await self._answer(
            Call(
                "PATCH",
                f"/api/agents/{segment(agent_id)}/mcp-servers/{segment(server_id)}",
                body=given(
                    {
                        "url": url,
                        "allowedTools": allowed_tools,
                        "credentials": credentials,
                        "timeoutSeconds": timeout_seconds,
                    }
                ),
            )
        )

    async def remove_agent_mcp_server(self, agent_id: str, server_id: str) -> Answer[None]:
        """Take a server away from an agent. Its runs can no longer call it.

        `DELETE /api/agents/{agentId}/mcp-servers/{serverId}`
        """
        return await self._answer(
            Call("DELETE", f"/api/agents/{segment(agent_id)}/mcp-servers/{segment(server_id)}"),
            envelope=None,
        )

    async def get_agent_project(self, agent_id: str) -> Answer[schemas.ProjectLinkView]:
        """Read which project an agent may start coding sessions in, if any.

        `GET /api/agents/{agentId}/project`
        """
        return await self._answer(Call("GET", f"/api/agents/{segment(agent_id)}/project"))

    async def link_agent_project(
        self, agent_id: str, *, project_id: str
    ) -> Answer[schemas.ProjectLinkView]:
        """Let an agent start coding sessions in a project. Its channels can then learn the code.

        `PUT /api/agents/{agentId}/project`

        Args:
            project_id: A project of `/projects`, at the top of a git repository.
        """
        return await self._answer(
            Call("PUT", f"/api/agents/{segment(agent_id)}/project", body={"projectId": project_id})
        )

    async def unlink_agent_project(self, agent_id: str) -> Answer[None]:
        """Take the project away from an agent. Its coding sessions stop at their next step.

        `DELETE /api/agents/{agentId}/project`
        """
        return await self._answer(
            Call("DELETE", f"/api/agents/{segment(agent_id)}/project"), envelope=None
        )

    async def list_rules(
        self,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        direction: Literal["forward", "backward"] | None = None,
    ) -> AsyncPage[schemas.RuleView]:
        """List the rules, oldest first.

        `GET /api/policy/rules`
        """
        return await self._page(
            Call(
                "GET",
                "/api/policy/rules",
                query={"cursor": cursor, "limit": limit, "direction": direction},
            )
        )

    async def create_rule(
        self,
        *,
        resource_type: str,
        action: str,
        scope: Literal["organization", "team", "project", "channel"],
        scope_id: str | None = OMITTED,
        effect: Literal["allow", "deny"],
        requires_approval: bool = OMITTED,
        bindings: list[schemas.Binding],
    ) -> Answer[schemas.RuleView]:
        """Add a rule, which applies from the next request on. A denial overrides any other rule.

        `POST /api/policy/rules`
        """
        return await self._answer(
            Call(
                "POST",
                "/api/policy/rules",
                body=given(
                    {
                        "resourceType": resource_type,
                        "action": action,
                        "scope": scope,
                        "scopeId": scope_id,
                        "effect": effect,
                        "requiresApproval": requires_approval,
                        "bindings": bindings,
                    }
                ),
            )
        )

    async def get_rule(self, rule_id: str) -> Answer[schemas.RuleView]:
        """Read a rule.

        `GET /api/policy/rules/{ruleId}`
        """
        return await self._answer(Call("GET", f"/api/policy/rules/{segment(rule_id)}"))

    async def delete_rule(self, rule_id: str) -> Answer[None]:
        """Delete a rule.

        `DELETE /api/policy/rules/{ruleId}`
        """
        return await self._answer(
            Call("DELETE", f"/api/policy/rules/{segment(rule_id)}"), envelope=None
        )

    async def check_policy(
        self,
        *,
        resource_type: str,
        action: str,
        channel_id: str | None = OMITTED,
        user_id: str | None = OMITTED,
        agent_id: str | None = OMITTED,
    ) -> Answer[schemas.VerdictView]:
        """Check whether an action would be allowed, without taking it.

        For editing or deleting a message, the answer is about a message of the person's own.

        `POST /api/policy/check`

        Args:
            channel_id: Required for an action in a channel.
            user_id: An admin may ask about someone else. The default is you.
            agent_id: Required for an agent's tool.
        """
        return await self._answer(
            Call(
                "POST",
                "/api/policy/check",
                body=given(
                    {
                        "resourceType": resource_type,
                        "action": action,
                        "channelId": channel_id,
                        "userId": user_id,
                        "agentId": agent_id,
                    }
                ),
            )
        )

    async def summarize_tokens(
        self,
        *,
        from_: date | str | None = None,
        to: date | str | None = None,
        group_by: Literal["provider", "model", "agent", "actor", "day", "session", "project"]
        | None = None,
    ) -> Answer[schemas.Summary]:
        """Sum up the tokens and the cost of model calls. The period is rounded to whole UTC days.

        `GET /api/ledger/tokens/summary`

        Args:
            from_: Inclusive.
            to: Inclusive. A date covers its whole day.
        """
        return await self._answer(
            Call(
                "GET",
                "/api/ledger/tokens/summary",
                query={"from": from_, "to": to, "groupBy": group_by},
            )
        )

    async def list_prices(
        self,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        direction: Literal["forward", "backward"] | None = None,
    ) -> AsyncPage[schemas.PriceView]:
        """List the current prices.

        `GET /api/ledger/tokens/pricing`
        """
        return await self._page(
            Call(
                "GET",
                "/api/ledger/tokens/pricing",
                query={"cursor": cursor, "limit": limit, "direction": direction},
            )
        )

    async def set_price(
        self,
        *,
        provider: str = OMITTED,
        model: str,
        input_per_million: float | str,
        output_per_million: float | str,
        cache_read_per_million: float | str | None = OMITTED,
        cache_write_per_million: float | str | None = OMITTED,
    ) -> Answer[schemas.PriceView]:
        """Set a model's price from now on. The cost of earlier calls does not change.

        `POST /api/ledger/tokens/pricing`

        Args:
            provider: A `providerKey`, a session's `backend`, or `*`.
            input_per_million: A number, or a number in a string.
            output_per_million: A number, or a number in a string.
            cache_read_per_million: The default is 0.1 times the input price.
            cache_write_per_million: The default is 1.25 times the input price.
        """
        return await self._answer(
            Call(
                "POST",
                "/api/ledger/tokens/pricing",
                body=given(
                    {
                        "provider": provider,
                        "model": model,
                        "inputPerMillion": input_per_million,
                        "outputPerMillion": output_per_million,
                        "cacheReadPerMillion": cache_read_per_million,
                        "cacheWritePerMillion": cache_write_per_million,
                    }
                ),
            )
        )

    async def get_budget(self) -> Answer[schemas.BudgetView | None]:
        """Read the budget and how much of it is spent. The answer is null if there is no budget.

        `GET /api/ledger/budget`
        """
        return await self._answer(Call("GET", "/api/ledger/budget"))

    async def set_budget(
        self,
        *,
        mode: Literal["warn", "stop"] = OMITTED,
        period: Literal["day", "month", "total"] = OMITTED,
        token_limit: int | None = OMITTED,
        cost_limit: float | str | None = OMITTED,
    ) -> Answer[schemas.BudgetView | None]:
        """Set the budget. In the mode `stop`, no model call starts once the budget is spent.

        `PUT /api/ledger/budget`
        """
        return await self._answer(
            Call(
                "PUT",
                "/api/ledger/budget",
                body=given(
                    {
                        "mode": mode,
                        "period": period,
                        "tokenLimit": token_limit,
                        "costLimit": cost_limit,
                    }
                ),
            )
        )

    async def list_secrets(
        self,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        direction: Literal["forward", "backward"] | None = None,
        q: str | None = None,
        order: Literal["asc", "desc"] | None = None,
        sort: Literal["name", "createdAt"] | None = None,
    ) -> AsyncPage[schemas.SecretView]:
        """List the secrets that you made or were granted. Admins also see every non-personal one.

        `GET /api/secrets`

        Args:
            q: Matches without case or accents.
        """
        return await self._page(
            Call(
                "GET",
                "/api/secrets",
                query={
                    "cursor": cursor,
                    "limit": limit,
                    "direction": direction,
                    "q": q,
                    "order": order,
                    "sort": sort,
                },
            )
        )

    async def create_secret(
        self,
        *,
        value: str,
        name: str,
        scope_type: schemas.ScopeType,
        scope_id: str | None = OMITTED,
    ) -> Answer[schemas.SecretView]:
        """Store a secret for yourself, or for a channel, project, team or organization you manage.

        `POST /api/secrets`

        Args:
            value: It is stored as sent, and never returned.
        """
        return await self._answer(
            Call(
                "POST",
                "/api/secrets",
                body=given(
                    {"value": value, "name": name, "scopeType": scope_type, "scopeId": scope_id}
                ),
            )
        )

    async def get_secret(self, secret_id: str) -> Answer[schemas.SecretView]:
        """Read a secret's details. Its value is never returned.

        `GET /api/secrets/{secretId}`
        """
        return await self._answer(Call("GET", f"/api/secrets/{segment(secret_id)}"))

    async def rotate_secret(self, secret_id: str, *, value: str) -> Answer[schemas.SecretView]:
        """Replace a secret's value. Its reference and its grants do not change.

        `POST /api/secrets/{secretId}/rotate`

        Args:
            value: It is stored as sent, and never returned.
        """
        return await self._answer(
            Call("POST", f"/api/secrets/{segment(secret_id)}/rotate", body={"value": value})
        )

    async def revoke_secret(self, secret_id: str) -> Answer[schemas.SecretView]:
        """Revoke a secret permanently. Its name can then be used again.

        `POST /api/secrets/{secretId}/revoke`
        """
        return await self._answer(Call("POST", f"/api/secrets/{segment(secret_id)}/revoke"))

    async def list_secret_grants(
        self,
        secret_id: str,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        direction: Literal["forward", "backward"] | None = None,
    ) -> AsyncPage[schemas.GrantView]:
        """List the people who have been granted a secret.

        `GET /api/secrets/{secretId}/grants`
        """
        return await self._page(
            Call(
                "GET",
                f"/api/secrets/{segment(secret_id)}/grants",
                query={"cursor": cursor, "limit": limit, "direction": direction},
            )
        )

    async def grant_secret(
        self, secret_id: str, *, user_id: str, permission: schemas.Permission = OMITTED
    ) -> Answer[schemas.GrantView]:
        """Allow someone to use a secret, or to use and manage it.

        `POST /api/secrets/{secretId}/grants`
        """
        return await self._answer(
            Call(
                "POST",
                f"/api/secrets/{segment(secret_id)}/grants",
                body=given({"userId": user_id, "permission": permission}),
            )
        )

    async def withdraw_secret_grant(self, secret_id: str, user_id: str) -> Answer[None]:
        """Withdraw someone's grant of a secret.

        `DELETE /api/secrets/{secretId}/grants/{userId}`
        """
        return await self._answer(
            Call("DELETE", f"/api/secrets/{segment(secret_id)}/grants/{segment(user_id)}"),
            envelope=None,
        )

    async def list_spaces(
        self,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        direction: Literal["forward", "backward"] | None = None,
        q: str | None = None,
        order: Literal["asc", "desc"] | None = None,
        sort: Literal["name", "createdAt"] | None = None,
    ) -> AsyncPage[schemas.SpaceView]:
        """List spaces.

        `GET /api/knowledge-base/spaces`

        Args:
            q: Matches without case or accents.
        """
        return await self._page(
            Call(
                "GET",
                "/api/knowledge-base/spaces",
                query={
                    "cursor": cursor,
                    "limit": limit,
                    "direction": direction,
                    "q": q,
                    "order": order,
                    "sort": sort,
                },
            )
        )

    async def create_space(
        self, *, name: str, description: str | None = OMITTED
    ) -> Answer[schemas.SpaceView]:
        """Create a space, which the whole organization can read.

        `POST /api/knowledge-base/spaces`
        """
        return await self._answer(
            Call(
                "POST",
                "/api/knowledge-base/spaces",
                body=given({"name": name, "description": description}),
            )
        )

    async def get_space(self, space_id: str) -> Answer[schemas.SpaceView]:
        """Read a space.

        `GET /api/knowledge-base/spaces/{spaceId}`
        """
        return await self._answer(Call("GET", f"/api/knowledge-base/spaces/{segment(space_id)}"))

    async def change_space(
        self, space_id: str, *, name: str | None = OMITTED, description: str | None = OMITTED
    ) -> Answer[schemas.SpaceView]:
        """Change a space's name or description.

        `PATCH /api/knowledge-base/spaces/{spaceId}`
        """
        return await self._answer(
            Call(
                "PATCH",
                f"/api/knowledge-base/spaces/{segment(space_id)}",
                body=given({"name": name, "description": description}),
            )
        )

    async def list_pages(
        self,
        space_id: str,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        direction: Literal["forward", "backward"] | None = None,
        status: Literal["draft", "published"] | None = None,
    ) -> AsyncPage[schemas.PageView]:
        """List a space's pages, oldest first.

        `GET /api/knowledge-base/spaces/{spaceId}/pages`
        """
        return await self._page(
            Call(
                "GET",
                f"/api/knowledge-base/spaces/{segment(space_id)}/pages",
                query={"cursor": cursor, "limit": limit, "direction": direction, "status": status},
            )
        )

    async def create_page(
        self, space_id: str, *, title: str, body: str = OMITTED
    ) -> Answer[schemas.PageView]:
        """Write a new page, as a draft.

        `POST /api/knowledge-base/spaces/{spaceId}/pages`

        Args:
            body: At most 100,000 characters.
        """
        return await self._answer(
            Call(
                "POST",
                f"/api/knowledge-base/spaces/{segment(space_id)}/pages",
                body=given({"title": title, "body": body}),
            )
        )

    async def get_page(self, page_id: str) -> Answer[schemas.PageView]:
        """Read a page's latest revision.

        `GET /api/knowledge-base/pages/{pageId}`
        """
        return await self._answer(Call("GET", f"/api/knowledge-base/pages/{segment(page_id)}"))

    async def edit_page(
        self,
        page_id: str,
        *,
        expected_revision: int,
        title: str | None = OMITTED,
        body: str | None = OMITTED,
    ) -> Answer[schemas.PageView]:
        """Save a new revision. If another came first, the 409 has its text in `details`.

        `PATCH /api/knowledge-base/pages/{pageId}`
        """
        return await self._answer(
            Call(
                "PATCH",
                f"/api/knowledge-base/pages/{segment(page_id)}",
                body=given({"expectedRevision": expected_revision, "title": title, "body": body}),
            )
        )

    async def delete_page(self, page_id: str) -> Answer[None]:
        """Delete a page. You must be its creator or an admin.

        `DELETE /api/knowledge-base/pages/{pageId}`
        """
        return await self._answer(
            Call("DELETE", f"/api/knowledge-base/pages/{segment(page_id)}"), envelope=None
        )

    async def list_page_versions(
        self,
        page_id: str,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        direction: Literal["forward", "backward"] | None = None,
    ) -> AsyncPage[schemas.VersionView]:
        """List a page's revisions, newest first.

        `GET /api/knowledge-base/pages/{pageId}/versions`
        """
        return await self._page(
            Call(
                "GET",
                f"/api/knowledge-base/pages/{segment(page_id)}/versions",
                query={"cursor": cursor, "limit": limit, "direction": direction},
            )
        )

    async def publish_page(
        self, page_id: str, *, expected_revision: int | None = OMITTED
    ) -> Answer[schemas.PageView]:
        """Publish a page's latest revision, so that searches and agents can find it.

        `POST /api/knowledge-base/pages/{pageId}/publish`
        """
        return await self._answer(
            Call(
                "POST",
                f"/api/knowledge-base/pages/{segment(page_id)}/publish",
                body=given({"expectedRevision": expected_revision}),
            )
        )

    async def search_knowledge(
        self,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        direction: Literal["forward", "backward"] | None = None,
        q: str,
    ) -> AsyncPage[schemas.FoundPage]:
        """Search the published revisions of pages.

        `GET /api/knowledge-base/search`

        Args:
            q: Each word must be a word or the start of one. There are no operators.
        """
        return await self._page(
            Call(
                "GET",
                "/api/knowledge-base/search",
                query={"cursor": cursor, "limit": limit, "direction": direction, "q": q},
            )
        )

    async def list_legal_holds(
        self,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        direction: Literal["forward", "backward"] | None = None,
        status: Literal["active", "released"] | None = None,
    ) -> AsyncPage[schemas.HoldView]:
        """List holds, oldest first: all of them for an owner, and otherwise those you investigate.

        A hold on you is left out, unless you placed it.

        `GET /api/legal-holds`
        """
        return await self._page(
            Call(
                "GET",
                "/api/legal-holds",
                query={"cursor": cursor, "limit": limit, "direction": direction, "status": status},
            )
        )

    async def place_legal_hold(
        self,
        *,
        time_zone: str | None = OMITTED,
        from_: str | None = OMITTED,
        to: str | None = OMITTED,
        name: str,
        user_ids: list[str] = OMITTED,
        channel_ids: list[str] = OMITTED,
        investigator_ids: list[str] = OMITTED,
    ) -> Answer[schemas.HoldView]:
        """Place a hold. Nothing that it covers can be erased or expire until it is released.

        `POST /api/legal-holds`

        Args:
            time_zone: An IANA name, for dates and for times with no offset. The default is UTC.
            from_: Inclusive.
            to: Inclusive. A date covers its whole day.
            user_ids: What they wrote, and their direct conversations.
            channel_ids: All that is in these channels.
            investigator_ids: Auditors or admins who may read what is held.
        """
        return await self._answer(
            Call(
                "POST",
                "/api/legal-holds",
                body=given(
                    {
                        "timeZone": time_zone,
                        "from": from_,
                        "to": to,
                        "name": name,
                        "userIds": user_ids,
                        "channelIds": channel_ids,
                        "investigatorIds": investigator_ids,
                    }
                ),
            )
        )

    async def get_legal_hold(self, hold_id: str) -> Answer[schemas.HoldView]:
        """Read a hold.

        `GET /api/legal-holds/{holdId}`
        """
        return await self._answer(Call("GET", f"/api/legal-holds/{segment(hold_id)}"))

    async def change_legal_hold(
        self, hold_id: str, *, investigator_ids: list[str]
    ) -> Answer[schemas.HoldView]:
        """Replace a hold's investigators. Its scope never changes; place another hold to add to it.

        `PATCH /api/legal-holds/{holdId}`
        """
        return await self._answer(
            Call(
                "PATCH",
                f"/api/legal-holds/{segment(hold_id)}",
                body={"investigatorIds": investigator_ids},
            )
        )

    async def release_legal_hold(
        self, hold_id: str, *, dry_run: bool | None = None
    ) -> Answer[schemas.HoldView | schemas.DryRunView]:
        """Release a hold for good. What it covered can then be erased, and may expire at once.

        `dryRun` counts what would expire.

        `POST /api/legal-holds/{holdId}/release`

        Args:
            dry_run: Count what would be erased, and change nothing.
        """
        return await self._answer(
            Call("POST", f"/api/legal-holds/{segment(hold_id)}/release", query={"dryRun": dry_run})
        )

    async def list_held_messages(
        self,
        hold_id: str,
        *,
        time_zone: str | None = None,
        from_: date | str | None = None,
        to: date | str | None = None,
        cursor: str | None = None,
        limit: int | None = None,
        direction: Literal["forward"] | None = None,
        q: str | None = None,
        channel_id: str | None = None,
        sender_id: str | None = None,
    ) -> AsyncPage[schemas.HeldMessage]:
        """List or search the messages that a hold covers, oldest first, with each one's versions.

        Direct and deleted messages are included. The log records the read.

        `GET /api/legal-holds/{holdId}/messages`

        Args:
            time_zone: An IANA name, for dates and for times with no offset. The default is UTC.
            from_: Inclusive.
            to: Inclusive. A date covers its whole day.
            q: Each word must begin a word of one version, or of the name of one file.
        """
        return await self._page(
            Call(
                "GET",
                f"/api/legal-holds/{segment(hold_id)}/messages",
                query={
                    "timeZone": time_zone,
                    "from": from_,
                    "to": to,
                    "cursor": cursor,
                    "limit": limit,
                    "direction": direction,
                    "q": q,
                    "channelId": channel_id,
                    "senderId": sender_id,
                },
            )
        )

    async def download_held_file(self, hold_id: str, attachment_id: str) -> AsyncDownload:
        """Download the file of a message that a hold covers. The log records the read.

        `GET /api/legal-holds/{holdId}/attachments/{attachmentId}`
        """
        return await self._download(
            Call("GET", f"/api/legal-holds/{segment(hold_id)}/attachments/{segment(attachment_id)}")
        )

    async def download_hold_bundle(
        self, hold_id: str, *, consistent_with: int | None = None
    ) -> AsyncDownload:
        """Download all that a hold covers, as a zip that can be read and verified with no server.

        The log records the read.

        `GET /api/legal-holds/{holdId}/bundle`

        Args:
            consistent_with: Give an earlier checkpoint's size to add a consistency proof from
                it.
        """
        return await self._download(
            Call(
                "GET",
                f"/api/legal-holds/{segment(hold_id)}/bundle",
                query={"consistentWith": consistent_with},
            )
        )

    async def download_own_bundle(self) -> AsyncDownload:
        """Download what you wrote in this organization, and its events about you, as a zip.

        The log records the request.

        `GET /api/auth/me/bundle`
        """
        return await self._download(Call("GET", "/api/auth/me/bundle"))

    async def download_user_bundle(self, user_id: str) -> AsyncDownload:
        """Answer a subject access request for a member, who may have left.

        The zip has what they wrote and the events about them. The log records the request.

        `GET /api/users/{userId}/bundle`
        """
        return await self._download(Call("GET", f"/api/users/{segment(user_id)}/bundle"))

    async def get_retention(self) -> Answer[schemas.RetentionView]:
        """Read how long messages are kept, and whether expired ones are being erased now.

        `GET /api/retention`
        """
        return await self._answer(Call("GET", "/api/retention"))

    async def set_retention(
        self,
        *,
        dry_run: bool | None = None,
        days: int | None,
        channels: list[schemas.ChannelRetention] = OMITTED,
    ) -> Answer[schemas.RetentionView | schemas.DryRunView]:
        """Set how long messages are kept. Older ones are erased for good, starting within seconds.

        Try it with `dryRun` first.

        `PUT /api/retention`

        Args:
            dry_run: Count what would be erased, and change nothing.
            days: How long messages are kept. Null keeps them for ever.
            channels: All the exceptions. Left out, they stay.
        """
        return await self._answer(
            Call(
                "PUT",
                "/api/retention",
                query={"dryRun": dry_run},
                body=given({"days": days, "channels": channels}),
            )
        )

    async def get_agent_authorization(self, *, request: str) -> Answer[schemas.AuthorizationView]:
        """Show which client is asking, for which scopes, and where the browser will be sent.

        `GET /api/mcp/agent-access/authorization`

        Args:
            request: The query that the client sent to /mcp/auth/authorize.
        """
        return await self._answer(
            Call("GET", "/api/mcp/agent-access/authorization", query={"request": request})
        )

    async def decide_agent_authorization(
        self, *, approve: bool, scopes: list[str] | None = OMITTED, request: str
    ) -> Answer[schemas.Redirect]:
        """Allow the client that sent you here to act as you, or refuse it. Then open `redirectTo`.

        `POST /api/mcp/agent-access/authorization`

        Args:
            scopes: The default is every scope that the client asked for.
            request: The query that the client sent to /mcp/auth/authorize.
        """
        return await self._answer(
            Call(
                "POST",
                "/api/mcp/agent-access/authorization",
                body=given({"approve": approve, "scopes": scopes, "request": request}),
            )
        )

    async def get_pending_agent_access(self, *, user_code: str) -> Answer[schemas.AskingView]:
        """Show which client is asking with this code, and for which scopes.

        `GET /api/mcp/agent-access/pending`
        """
        return await self._answer(
            Call("GET", "/api/mcp/agent-access/pending", query={"userCode": user_code})
        )

    async def decide_agent_access(
        self, *, user_code: str, approve: bool, scopes: list[str] | None = OMITTED
    ) -> Answer[schemas.AccessView]:
        """Allow the client that showed you this code to act as you, or refuse it.

        `POST /api/mcp/agent-access/decide`

        Args:
            scopes: The default is every scope that the client asked for.
        """
        return await self._answer(
            Call(
                "POST",
                "/api/mcp/agent-access/decide",
                body=given({"userCode": user_code, "approve": approve, "scopes": scopes}),
            )
        )

    async def list_agent_access(
        self,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        direction: Literal["forward", "backward"] | None = None,
    ) -> AsyncPage[schemas.AccessView]:
        """List the credentials that you have approved, newest first. Admins see everyone's.

        `GET /api/mcp/agent-access`
        """
        return await self._page(
            Call(
                "GET",
                "/api/mcp/agent-access",
                query={"cursor": cursor, "limit": limit, "direction": direction},
            )
        )

    async def revoke_agent_access(self, access_id: str) -> Answer[None]:
        """Revoke one of your credentials at once. An admin may revoke anyone's.

        `DELETE /api/mcp/agent-access/{accessId}`
        """
        return await self._answer(
            Call("DELETE", f"/api/mcp/agent-access/{segment(access_id)}"), envelope=None
        )

    async def create_installation(self, *, platform: str) -> Answer[schemas.InstallationView]:
        """Register a device.

        `POST /api/voice/installations`
        """
        return await self._answer(
            Call("POST", "/api/voice/installations", body={"platform": platform})
        )

    async def delete_installation(self, installation_id: str) -> Answer[None]:
        """Remove a device. Its tokens stop working at once.

        `DELETE /api/voice/installations/{installationId}`
        """
        return await self._answer(
            Call("DELETE", f"/api/voice/installations/{segment(installation_id)}"), envelope=None
        )

    async def issue_device_token(self, *, installation_id: str) -> Answer[schemas.DeviceToken]:
        """Issue a device token, which works only on the call routes.

        The token expires after two hours, or sooner if the login that asked for it ends.

        `POST /api/voice/device-token`
        """
        return await self._answer(
            Call("POST", "/api/voice/device-token", body={"installationId": installation_id})
        )

    async def refresh_device_token(self) -> Answer[schemas.DeviceToken]:
        """Use a device token that is still valid to get a new one.

        `POST /api/voice/device-token/refresh`
        """
        return await self._answer(Call("POST", "/api/voice/device-token/refresh"))

    async def start_call(self, *, thread_id: str) -> Answer[schemas.CallView]:
        """Start a call in a thread that you can post to.

        `POST /api/voice/sessions`
        """
        return await self._answer(Call("POST", "/api/voice/sessions", body={"threadId": thread_id}))

    async def post_transcript(
        self, voice_session_id: str, *, lines: list[schemas.Line]
    ) -> Answer[schemas.Transcribed]:
        """Post the lines of a transcript as your messages. If one is refused, none is posted.

        `POST /api/voice/sessions/{voiceSessionId}/transcript`
        """
        return await self._answer(
            Call(
                "POST",
                f"/api/voice/sessions/{segment(voice_session_id)}/transcript",
                body={"lines": lines},
            )
        )

    async def end_call(self, voice_session_id: str) -> Answer[schemas.CallView]:
        """End a call.

        `POST /api/voice/sessions/{voiceSessionId}/end`
        """
        return await self._answer(
            Call("POST", f"/api/voice/sessions/{segment(voice_session_id)}/end")
        )

    async def list_webhooks(
        self,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        direction: Literal["forward", "backward"] | None = None,
    ) -> AsyncPage[schemas.WebhookView]:
        """List the organization's webhooks, oldest first.

        `GET /api/webhooks`
        """
        return await self._page(
            Call(
                "GET",
                "/api/webhooks",
                query={"cursor": cursor, "limit": limit, "direction": direction},
            )
        )

    async def create_webhook(
        self,
        *,
        url: str,
        headers: Mapping[str, str] | None = OMITTED,
        feed: Literal["audit", "messages"],
        organization_id: str | None = OMITTED,
        events: list[str] | None = OMITTED,
        channel_ids: list[str] | None = OMITTED,
        batch_size: int | None = OMITTED,
        after: int | None = OMITTED,
    ) -> Answer[schemas.CreatedWebhook]:
        """Create a webhook. Its `secret` is shown only now.

        `POST /api/webhooks`

        Args:
            url: Only a super admin may give a private address.
            organization_id: A super admin may give `instance`, for the entries of accounts.
            events: Only these actions or frames. `message.*` is all that begin so.
            channel_ids: Only the frames of these channels.
            batch_size: Send up to this many events in each request.
            after: By default, the end of the log.
        """
        return await self._answer(
            Call(
                "POST",
                "/api/webhooks",
                body=given(
                    {
                        "url": url,
                        "headers": headers,
                        "feed": feed,
                        "organizationId": organization_id,
                        "events": events,
                        "channelIds": channel_ids,
                        "batchSize": batch_size,
                        "after": after,
                    }
                ),
            )
        )

    async def get_webhook(self, webhook_id: str) -> Answer[schemas.WebhookView]:
        """Read a webhook, with its position, its lag and its last error.

        `GET /api/webhooks/{webhookId}`
        """
        return await self._answer(Call("GET", f"/api/webhooks/{segment(webhook_id)}"))

    async def delete_webhook(self, webhook_id: str) -> Answer[None]:
        """Delete a webhook.

        `DELETE /api/webhooks/{webhookId}`
        """
        return await self._answer(
            Call("DELETE", f"/api/webhooks/{segment(webhook_id)}"), envelope=None
        )

    async def pause_webhook(self, webhook_id: str) -> Answer[schemas.WebhookView]:
        """Stop delivering. The webhook keeps its position.

        `POST /api/webhooks/{webhookId}/pause`
        """
        return await self._answer(Call("POST", f"/api/webhooks/{segment(webhook_id)}/pause"))

    async def resume_webhook(self, webhook_id: str) -> Answer[schemas.WebhookView]:
        """Go on from the webhook's position. If it is waiting to retry, it does so at once.

        `POST /api/webhooks/{webhookId}/resume`
        """
        return await self._answer(Call("POST", f"/api/webhooks/{segment(webhook_id)}/resume"))

    async def replay_webhook(self, webhook_id: str, *, after: int) -> Answer[schemas.WebhookView]:
        """Move the webhook's position, back or forward, and deliver all that comes after it.

        `POST /api/webhooks/{webhookId}/replay`
        """
        return await self._answer(
            Call("POST", f"/api/webhooks/{segment(webhook_id)}/replay", body={"after": after})
        )

    async def is_bootstrap_needed(self) -> Answer[schemas.Vacancy]:
        """Check whether the server still needs its first owner.

        `GET /api/auth/bootstrap`
        """
        return await self._answer(Call("GET", "/api/auth/bootstrap", public=True))

    async def bootstrap(
        self, *, bootstrap_token: str, email: str, display_name: str, password: str
    ) -> Answer[schemas.SignedIn]:
        """Create the first owner. This works only once.

        It also creates an organization, a team, a project and the public channel `general`.

        `POST /api/auth/bootstrap`
        """
        return await self._sign_in(
            Call(
                "POST",
                "/api/auth/bootstrap",
                body={
                    "bootstrapToken": bootstrap_token,
                    "email": email,
                    "displayName": display_name,
                    "password": password,
                },
                public=True,
            )
        )

    async def sign_in(
        self,
        *,
        provider_id: str | None = OMITTED,
        code: str | None = OMITTED,
        code_verifier: str | None = OMITTED,
        redirect_uri: str | None = OMITTED,
        bootstrap_token: str | None = OMITTED,
        email: str | None = OMITTED,
        password: str | None = OMITTED,
    ) -> Answer[schemas.SignedIn]:
        """Sign in with a password, or with an authorization code from an identity provider.

        `POST /api/auth/session`

        Args:
            bootstrap_token: For the first owner only.
        """
        return await self._sign_in(
            Call(
                "POST",
                "/api/auth/session",
                body=given(
                    {
                        "providerId": provider_id,
                        "code": code,
                        "codeVerifier": code_verifier,
                        "redirectUri": redirect_uri,
                        "bootstrapToken": bootstrap_token,
                        "email": email,
                        "password": password,
                    }
                ),
                public=True,
            )
        )

    async def me(self) -> Answer[schemas.Me]:
        """Read the user, login and organization that the token belongs to.

        `GET /api/auth/me`
        """
        return await self._answer(Call("GET", "/api/auth/me"))

    async def change_me(
        self, *, display_name: str | None = OMITTED, handle: str | None = OMITTED
    ) -> Answer[schemas.Me]:
        """Change your name or your handle in this organization.

        `PATCH /api/auth/me`
        """
        return await self._answer(
            Call(
                "PATCH", "/api/auth/me", body=given({"displayName": display_name, "handle": handle})
            )
        )

    async def change_email(self, *, email: str, current_password: str) -> Answer[schemas.Me]:
        """Change your e-mail address.

        Single sign-on does not find your account by the new address until an admin confirms it.

        `POST /api/auth/email`
        """
        return await self._answer(
            Call(
                "POST",
                "/api/auth/email",
                body={"email": email, "currentPassword": current_password},
            )
        )

    async def list_logins(
        self,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        direction: Literal["forward", "backward"] | None = None,
    ) -> AsyncPage[schemas.LoginView]:
        """List your active logins, newest first.

        `GET /api/auth/sessions`
        """
        return await self._page(
            Call(
                "GET",
                "/api/auth/sessions",
                query={"cursor": cursor, "limit": limit, "direction": direction},
            )
        )

    async def revoke_all_logins(self) -> Answer[None]:
        """End all of your logins, including this one.

        `POST /api/auth/sessions/revoke-all`
        """
        return await self._answer(Call("POST", "/api/auth/sessions/revoke-all"), envelope=None)

    async def revoke_login(self, session_id: str) -> Answer[None]:
        """End one of your logins.

        `DELETE /api/auth/sessions/{sessionId}`
        """
        return await self._answer(
            Call("DELETE", f"/api/auth/sessions/{segment(session_id)}"), envelope=None
        )

    async def change_password(self, *, current_password: str, new_password: str) -> Answer[None]:
        """Change your password, and end your other logins.

        `POST /api/auth/password`
        """
        return await self._answer(
            Call(
                "POST",
                "/api/auth/password",
                body={"currentPassword": current_password, "newPassword": new_password},
            ),
            envelope=None,
        )

    async def switch_context(
        self,
        *,
        organization_id: str,
        project_id: str | None = OMITTED,
        team_id: str | None = OMITTED,
    ) -> Answer[schemas.SignedIn]:
        """Get a token for another organization, team or project.

        Later refreshes of this login give tokens for the new context.

        `POST /api/auth/switch-context`
        """
        return await self._sign_in(
            Call(
                "POST",
                "/api/auth/switch-context",
                body=given(
                    {"organizationId": organization_id, "projectId": project_id, "teamId": team_id}
                ),
            )
        )

    async def list_providers(
        self,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        direction: Literal["forward", "backward"] | None = None,
    ) -> AsyncPage[schemas.ProviderView]:
        """List the ways to sign in.

        `GET /api/auth/providers`
        """
        return await self._page(
            Call(
                "GET",
                "/api/auth/providers",
                query={"cursor": cursor, "limit": limit, "direction": direction},
                public=True,
            )
        )

    async def authorize(
        self, provider: str, *, code_challenge: str, redirect_uri: str, state: str
    ) -> Answer[schemas.Authorization]:
        """Get the provider's URL that a browser must visit to sign in.

        You generate `state`, and must check it when the browser returns.

        `GET /api/auth/providers/{provider}/authorize`

        Args:
            code_challenge: PKCE, with S256.
        """
        return await self._answer(
            Call(
                "GET",
                f"/api/auth/providers/{segment(provider)}/authorize",
                query={
                    "codeChallenge": code_challenge,
                    "redirectUri": redirect_uri,
                    "state": state,
                },
                public=True,
            )
        )

    async def list_users(
        self,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        direction: Literal["forward", "backward"] | None = None,
        q: str | None = None,
        order: Literal["asc", "desc"] | None = None,
        sort: Literal["displayName", "email", "createdAt"] | None = None,
    ) -> AsyncPage[schemas.UserView]:
        """List the organization's users, deactivated ones included.

        `GET /api/users`

        Args:
            q: Matches without case or accents.
        """
        return await self._page(
            Call(
                "GET",
                "/api/users",
                query={
                    "cursor": cursor,
                    "limit": limit,
                    "direction": direction,
                    "q": q,
                    "order": order,
                    "sort": sort,
                },
            )
        )

    async def create_user(
        self,
        *,
        email: str,
        display_name: str,
        password: str | None = OMITTED,
        role: schemas.Role = OMITTED,
    ) -> Answer[schemas.UserView]:
        """Create a user in your current team and project.

        A super admin may give the e-mail address of an account in another organization, with no
        password. That account then becomes a member of this organization too.

        `POST /api/users`
        """
        return await self._answer(
            Call(
                "POST",
                "/api/users",
                body=given(
                    {
                        "email": email,
                        "displayName": display_name,
                        "password": password,
                        "role": role,
                    }
                ),
            )
        )

    async def get_user(self, user_id: str) -> Answer[schemas.UserView]:
        """Read a user.

        `GET /api/users/{userId}`
        """
        return await self._answer(Call("GET", f"/api/users/{segment(user_id)}"))

    async def change_user(
        self,
        user_id: str,
        *,
        display_name: str | None = OMITTED,
        handle: str | None = OMITTED,
        role: schemas.Role | None = OMITTED,
    ) -> Answer[schemas.UserView]:
        """Change a user's name, handle or role in this organization.

        Only an owner may appoint an owner, or change one.

        `PATCH /api/users/{userId}`
        """
        return await self._answer(
            Call(
                "PATCH",
                f"/api/users/{segment(user_id)}",
                body=given({"displayName": display_name, "handle": handle, "role": role}),
            )
        )

    async def change_user_email(self, user_id: str, *, email: str) -> Answer[schemas.UserView]:
        """Change another user's e-mail address, or confirm one that they chose by giving it again.

        This has the same limits as a password-reset link.

        `PUT /api/users/{userId}/email`
        """
        return await self._answer(
            Call("PUT", f"/api/users/{segment(user_id)}/email", body={"email": email})
        )

    async def deactivate_user(self, user_id: str) -> Answer[schemas.UserView]:
        """Deactivate a user, who loses access to this organization at once.

        `POST /api/users/{userId}/deactivate`
        """
        return await self._answer(Call("POST", f"/api/users/{segment(user_id)}/deactivate"))

    async def reactivate_user(self, user_id: str) -> Answer[schemas.UserView]:
        """Reactivate a user, who regains access to this organization.

        `POST /api/users/{userId}/reactivate`
        """
        return await self._answer(Call("POST", f"/api/users/{segment(user_id)}/reactivate"))

    async def create_invitations(
        self, *, emails: str, role: schemas.Role = OMITTED, replace: bool = OMITTED
    ) -> Answer[schemas.InviteResults]:
        """Invite a pasted list of addresses to your current team and project.

        Each entry gets a result. A link is shown only here, and you pass it on yourself. The
        status is 200 if no one was invited.

        `POST /api/invitations`

        Args:
            emails: Text from a mail program or a spreadsheet.
            replace: Revoke a pending link, and make a new one.
        """
        return await self._answer(
            Call(
                "POST",
                "/api/invitations",
                body=given({"emails": emails, "role": role, "replace": replace}),
            )
        )

    async def list_invitations(
        self,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        direction: Literal["forward", "backward"] | None = None,
        status: schemas.LinkStatus | None = None,
    ) -> AsyncPage[schemas.InvitationView]:
        """List the organization's invitations, newest first.

        `GET /api/invitations`
        """
        return await self._page(
            Call(
                "GET",
                "/api/invitations",
                query={"cursor": cursor, "limit": limit, "direction": direction, "status": status},
            )
        )

    async def revoke_invitation(self, invitation_id: str) -> Answer[None]:
        """Revoke an invitation that has not been accepted.

        `DELETE /api/invitations/{invitationId}`
        """
        return await self._answer(
            Call("DELETE", f"/api/invitations/{segment(invitation_id)}"), envelope=None
        )

    async def preview_invitation(self, *, token: str) -> Answer[schemas.InvitationPreview]:
        """Read whom a link invites, and to what, without using it up.

        `POST /api/invitations/preview`
        """
        return await self._answer(
            Call("POST", "/api/invitations/preview", body={"token": token}, public=True)
        )

    async def accept_invitation(
        self,
        *,
        provider_id: str | None = OMITTED,
        code: str | None = OMITTED,
        code_verifier: str | None = OMITTED,
        redirect_uri: str | None = OMITTED,
        token: str,
        password: str | None = OMITTED,
        display_name: str | None = OMITTED,
    ) -> Answer[schemas.SignedIn]:
        """Accept an invitation and sign in, with a new password or with a provider's code.

        If the address has an account in another organization, sign in to that account instead:
        give its current password, or a code for its identity.

        `POST /api/invitations/accept`
        """
        return await self._sign_in(
            Call(
                "POST",
                "/api/invitations/accept",
                body=given(
                    {
                        "providerId": provider_id,
                        "code": code,
                        "codeVerifier": code_verifier,
                        "redirectUri": redirect_uri,
                        "token": token,
                        "password": password,
                        "displayName": display_name,
                    }
                ),
                public=True,
            )
        )

    async def create_password_reset(self, user_id: str) -> Answer[schemas.ResetLink]:
        """Make a link with which a user sets a new password. It replaces any earlier one.

        The account may not have more rights than yours, nor belong to another organization too.

        `POST /api/users/{userId}/password-reset`
        """
        return await self._answer(Call("POST", f"/api/users/{segment(user_id)}/password-reset"))

    async def revoke_password_reset(self, user_id: str) -> Answer[None]:
        """Revoke a user's password-reset link, if they have one.

        `DELETE /api/users/{userId}/password-reset`
        """
        return await self._answer(
            Call("DELETE", f"/api/users/{segment(user_id)}/password-reset"), envelope=None
        )

    async def reset_password(self, *, token: str, password: str) -> Answer[schemas.SignedIn]:
        """Set a new password with a link's token, end the account's other logins, and sign in.

        `POST /api/auth/password-reset`
        """
        return await self._sign_in(
            Call(
                "POST",
                "/api/auth/password-reset",
                body={"token": token, "password": password},
                public=True,
            )
        )

    async def get_organization(self) -> Answer[schemas.OrganizationView]:
        """Read the token's organization.

        `GET /api/organizations/current`
        """
        return await self._answer(Call("GET", "/api/organizations/current"))

    async def change_organization(
        self, *, name: str | None = OMITTED
    ) -> Answer[schemas.OrganizationView]:
        """Rename the organization. Its slug does not change.

        `PATCH /api/organizations/current`
        """
        return await self._answer(
            Call("PATCH", "/api/organizations/current", body=given({"name": name}))
        )

    async def list_teams(
        self,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        direction: Literal["forward", "backward"] | None = None,
        q: str | None = None,
        order: Literal["asc", "desc"] | None = None,
        sort: Literal["name", "createdAt"] | None = None,
    ) -> AsyncPage[schemas.PlaceView]:
        """List the organization's teams.

        `GET /api/teams`

        Args:
            q: Matches without case or accents.
        """
        return await self._page(
            Call(
                "GET",
                "/api/teams",
                query={
                    "cursor": cursor,
                    "limit": limit,
                    "direction": direction,
                    "q": q,
                    "order": order,
                    "sort": sort,
                },
            )
        )

    async def create_team(self, *, name: str) -> Answer[schemas.PlaceView]:
        """Create a team. Its name is unique in the organization.

        `POST /api/teams`
        """
        return await self._answer(Call("POST", "/api/teams", body={"name": name}))

    async def list_projects(
        self,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        direction: Literal["forward", "backward"] | None = None,
        q: str | None = None,
        order: Literal["asc", "desc"] | None = None,
        sort: Literal["name", "createdAt"] | None = None,
        team_id: str | None = None,
    ) -> AsyncPage[schemas.PlaceView]:
        """List the organization's projects.

        `GET /api/projects`

        Args:
            q: Matches without case or accents.
        """
        return await self._page(
            Call(
                "GET",
                "/api/projects",
                query={
                    "cursor": cursor,
                    "limit": limit,
                    "direction": direction,
                    "q": q,
                    "order": order,
                    "sort": sort,
                    "teamId": team_id,
                },
            )
        )

    async def create_project(self, *, name: str, team_id: str) -> Answer[schemas.PlaceView]:
        """Create a project in a team.

        `POST /api/projects`
        """
        return await self._answer(
            Call("POST", "/api/projects", body={"name": name, "teamId": team_id})
        )

    async def rename_team(
        self, team_id: str, *, name: str | None = OMITTED
    ) -> Answer[schemas.PlaceView]:
        """Rename a team.

        `PATCH /api/teams/{teamId}`
        """
        return await self._answer(
            Call("PATCH", f"/api/teams/{segment(team_id)}", body=given({"name": name}))
        )

    async def get_team(self, team_id: str) -> Answer[schemas.PlaceView]:
        """Read a team or a project.

        `GET /api/teams/{teamId}`
        """
        return await self._answer(Call("GET", f"/api/teams/{segment(team_id)}"))

    async def rename_project(
        self, project_id: str, *, name: str | None = OMITTED
    ) -> Answer[schemas.PlaceView]:
        """Rename a project.

        `PATCH /api/projects/{projectId}`
        """
        return await self._answer(
            Call("PATCH", f"/api/projects/{segment(project_id)}", body=given({"name": name}))
        )

    async def get_project(self, project_id: str) -> Answer[schemas.PlaceView]:
        """Read a team or a project.

        `GET /api/projects/{projectId}`
        """
        return await self._answer(Call("GET", f"/api/projects/{segment(project_id)}"))

    async def list_project_members(
        self,
        project_id: str,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        direction: Literal["forward", "backward"] | None = None,
    ) -> AsyncPage[schemas.MemberView]:
        """List the members of a team or a project, in the order that they joined.

        `GET /api/projects/{projectId}/members`
        """
        return await self._page(
            Call(
                "GET",
                f"/api/projects/{segment(project_id)}/members",
                query={"cursor": cursor, "limit": limit, "direction": direction},
            )
        )

    async def add_project_member(self, project_id: str, *, user_id: str) -> Answer[None]:
        """Add a member to a team or a project.

        `POST /api/projects/{projectId}/members`
        """
        return await self._answer(
            Call("POST", f"/api/projects/{segment(project_id)}/members", body={"userId": user_id}),
            envelope=None,
        )

    async def list_team_members(
        self,
        team_id: str,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        direction: Literal["forward", "backward"] | None = None,
    ) -> AsyncPage[schemas.MemberView]:
        """List the members of a team or a project, in the order that they joined.

        `GET /api/teams/{teamId}/members`
        """
        return await self._page(
            Call(
                "GET",
                f"/api/teams/{segment(team_id)}/members",
                query={"cursor": cursor, "limit": limit, "direction": direction},
            )
        )

    async def add_team_member(self, team_id: str, *, user_id: str) -> Answer[None]:
        """Add a member to a team or a project.

        `POST /api/teams/{teamId}/members`
        """
        return await self._answer(
            Call("POST", f"/api/teams/{segment(team_id)}/members", body={"userId": user_id}),
            envelope=None,
        )

    async def remove_project_member(self, project_id: str, user_id: str) -> Answer[None]:
        """Remove a member from a team or a project.

        `DELETE /api/projects/{projectId}/members/{userId}`
        """
        return await self._answer(
            Call("DELETE", f"/api/projects/{segment(project_id)}/members/{segment(user_id)}"),
            envelope=None,
        )

    async def remove_team_member(self, team_id: str, user_id: str) -> Answer[None]:
        """Remove a member from a team or a project.

        `DELETE /api/teams/{teamId}/members/{userId}`
        """
        return await self._answer(
            Call("DELETE", f"/api/teams/{segment(team_id)}/members/{segment(user_id)}"),
            envelope=None,
        )

    async def export_audit_entries(
        self,
        *,
        organization_id: str | None = None,
        time_zone: str | None = None,
        from_: date | str | None = None,
        to: date | str | None = None,
        action: str | None = None,
        actor_id: str | None = None,
        user_id: str | None = None,
        resource_type: str | None = None,
        resource_id: str | None = None,
        channel_id: str | None = None,
        outcome: Literal["success", "denied"] | None = None,
        format: Literal["csv", "jsonl"] | None = None,
        include: Literal["content"] | None = None,
        consistent_with: int | None = None,
    ) -> AsyncDownload:
        """Export entries, oldest first.

        A `jsonl` export can be verified offline. Each export is itself recorded in the log.

        `GET /api/audit-log/export`

        Args:
            organization_id: A super admin may give `instance`, to read the events of accounts.
            time_zone: An IANA name, for dates and for times with no offset. The default is UTC.
            from_: Inclusive.
            to: Inclusive. A date covers its whole day.
            action: An event's name, or a prefix such as `message.*`.
            user_id: Matches what was done by this person or to them.
            consistent_with: Give an earlier checkpoint's size to add a consistency proof from
                it.
        """
        return await self._download(
            Call(
                "GET",
                "/api/audit-log/export",
                query={
                    "organizationId": organization_id,
                    "timeZone": time_zone,
                    "from": from_,
                    "to": to,
                    "action": action,
                    "actorId": actor_id,
                    "userId": user_id,
                    "resourceType": resource_type,
                    "resourceId": resource_id,
                    "channelId": channel_id,
                    "outcome": outcome,
                    "format": format,
                    "include": include,
                    "consistentWith": consistent_with,
                },
            )
        )

    async def get_checkpoint(
        self, *, organization_id: str | None = None
    ) -> Answer[schemas.CheckpointView]:
        """Get a signed checkpoint of the organization's events so far. Store it off this server.

        `GET /api/audit-log/checkpoint`

        Args:
            organization_id: A super admin may give `instance`, to read the events of accounts.
        """
        return await self._answer(
            Call("GET", "/api/audit-log/checkpoint", query={"organizationId": organization_id})
        )

    async def get_inclusion_proof(
        self, *, organization_id: str | None = None, position: int
    ) -> Answer[schemas.Inclusion]:
        """Prove that an event is in the latest checkpoint.

        `GET /api/audit-log/proof`

        Args:
            organization_id: A super admin may give `instance`, to read the events of accounts.
        """
        return await self._answer(
            Call(
                "GET",
                "/api/audit-log/proof",
                query={"organizationId": organization_id, "position": position},
            )
        )

    async def get_consistency_proof(
        self, *, organization_id: str | None = None, from_: date | int
    ) -> Answer[schemas.Consistency]:
        """Prove that the latest checkpoint extends an earlier one.

        `GET /api/audit-log/consistency`

        Args:
            organization_id: A super admin may give `instance`, to read the events of accounts.
            from_: The `size` of an earlier checkpoint.
        """
        return await self._answer(
            Call(
                "GET",
                "/api/audit-log/consistency",
                query={"organizationId": organization_id, "from": from_},
            )
        )

    async def get_restores(self, *, organization_id: str | None = None) -> Answer[schemas.Restores]:
        """Get the log's restores. Each `treeSize` is how many of the organization's events
        survived.

        `GET /api/audit-log/restores`

        Args:
            organization_id: A super admin may give `instance`, to read the events of accounts.
        """
        return await self._answer(
            Call("GET", "/api/audit-log/restores", query={"organizationId": organization_id})
        )

    async def verify_log(
        self, *, organization_id: str | None = None
    ) -> Answer[schemas.VerdictOutput]:
        """Hash every event and every file again, and check them against what was signed.

        `GET /api/audit-log/verify`

        Args:
            organization_id: A super admin may give `instance`, to read the events of accounts.
        """
        return await self._answer(
            Call("GET", "/api/audit-log/verify", query={"organizationId": organization_id})
        )

    async def list_revisions(
        self,
        resource_type: str,
        resource_id: str,
        *,
        organization_id: str | None = None,
        cursor: str | None = None,
        limit: int | None = None,
        direction: Literal["forward", "backward"] | None = None,
        order: Literal["asc", "desc"] | None = None,
    ) -> AsyncPage[schemas.Revision]:
        """List a resource's versions, oldest first, each with who changed what and when.

        `GET /api/audit-log/revisions/{resourceType}/{resourceId}`

        Args:
            organization_id: A super admin may give `instance`, to read the events of accounts.
        """
        return await self._page(
            Call(
                "GET",
                f"/api/audit-log/revisions/{segment(resource_type)}/{segment(resource_id)}",
                query={
                    "organizationId": organization_id,
                    "cursor": cursor,
                    "limit": limit,
                    "direction": direction,
                    "order": order,
                },
            )
        )

    async def get_state(
        self,
        resource_type: str,
        resource_id: str,
        *,
        organization_id: str | None = None,
        time_zone: str | None = None,
        at: str | None = None,
        cursor: str | None = None,
    ) -> Answer[schemas.State]:
        """Read a resource as it was at a position in the log, or at a time.

        A channel also has `access`, which says who could read it then.

        `GET /api/audit-log/state/{resourceType}/{resourceId}`

        Args:
            organization_id: A super admin may give `instance`, to read the events of accounts.
            time_zone: An IANA name, for dates and for times with no offset. The default is UTC.
            at: A position or a time. A date means the end of that day. The default is now.
            cursor: For a channel, the last answer's `access.nextCursor`.
        """
        return await self._answer(
            Call(
                "GET",
                f"/api/audit-log/state/{segment(resource_type)}/{segment(resource_id)}",
                query={
                    "organizationId": organization_id,
                    "timeZone": time_zone,
                    "at": at,
                    "cursor": cursor,
                },
            )
        )

    async def download_audited_file(self, attachment_id: str) -> AsyncDownload:
        """Download a message's file, even if the message is deleted. The log records the read.

        `GET /api/audit-log/attachments/{attachmentId}`
        """
        return await self._download(
            Call("GET", f"/api/audit-log/attachments/{segment(attachment_id)}")
        )

    async def list_audit_entries(
        self,
        *,
        organization_id: str | None = None,
        time_zone: str | None = None,
        from_: date | str | None = None,
        to: date | str | None = None,
        action: str | None = None,
        actor_id: str | None = None,
        user_id: str | None = None,
        resource_type: str | None = None,
        resource_id: str | None = None,
        channel_id: str | None = None,
        outcome: Literal["success", "denied"] | None = None,
        cursor: str | None = None,
        limit: int | None = None,
        direction: Literal["forward", "backward"] | None = None,
        after: int | None = None,
        order: Literal["asc", "desc"] | None = None,
    ) -> AsyncPage[schemas.AuditEntry]:
        """List the organization's events, newest first. With `after`, the oldest comes first.

        `GET /api/audit-log`

        Args:
            organization_id: A super admin may give `instance`, to read the events of accounts.
            time_zone: An IANA name, for dates and for times with no offset. The default is UTC.
            from_: Inclusive.
            to: Inclusive. A date covers its whole day.
            action: An event's name, or a prefix such as `message.*`.
            user_id: Matches what was done by this person or to them.
            after: Only the entries after this log position.
            order: It is `asc` with `after`, and otherwise `desc`.
        """
        return await self._page(
            Call(
                "GET",
                "/api/audit-log",
                query={
                    "organizationId": organization_id,
                    "timeZone": time_zone,
                    "from": from_,
                    "to": to,
                    "action": action,
                    "actorId": actor_id,
                    "userId": user_id,
                    "resourceType": resource_type,
                    "resourceId": resource_id,
                    "channelId": channel_id,
                    "outcome": outcome,
                    "cursor": cursor,
                    "limit": limit,
                    "direction": direction,
                    "after": after,
                    "order": order,
                },
            )
        )

    async def summarize_audit_entries(
        self,
        *,
        organization_id: str | None = None,
        time_zone: str | None = None,
        from_: date | str | None = None,
        to: date | str | None = None,
        action: str | None = None,
        actor_id: str | None = None,
        user_id: str | None = None,
        resource_type: str | None = None,
        resource_id: str | None = None,
        channel_id: str | None = None,
        outcome: Literal["success", "denied"] | None = None,
        cursor: str | None = None,
        limit: int | None = None,
        direction: Literal["forward", "backward"] | None = None,
        group_by: Literal["action", "actorId", "channelId", "resourceType", "outcome", "day"]
        | None = None,
    ) -> AsyncPage[schemas.Group]:
        """Count the entries that match the filters, grouped by `groupBy`.

        A group of an actor or a channel has its `name`. Days are those of `timeZone`.

        `GET /api/audit-log/summary`

        Args:
            organization_id: A super admin may give `instance`, to read the events of accounts.
            time_zone: An IANA name, for dates and for times with no offset. The default is UTC.
            from_: Inclusive.
            to: Inclusive. A date covers its whole day.
            action: An event's name, or a prefix such as `message.*`.
            user_id: Matches what was done by this person or to them.
        """
        return await self._page(
            Call(
                "GET",
                "/api/audit-log/summary",
                query={
                    "organizationId": organization_id,
                    "timeZone": time_zone,
                    "from": from_,
                    "to": to,
                    "action": action,
                    "actorId": actor_id,
                    "userId": user_id,
                    "resourceType": resource_type,
                    "resourceId": resource_id,
                    "channelId": channel_id,
                    "outcome": outcome,
                    "cursor": cursor,
                    "limit": limit,
                    "direction": direction,
                    "groupBy": group_by,
                },
            )
        )

    def stream_audit_entries(
        self,
        *,
        organization_id: str | None = None,
        time_zone: str | None = None,
        from_: date | str | None = None,
        to: date | str | None = None,
        action: str | None = None,
        actor_id: str | None = None,
        user_id: str | None = None,
        resource_type: str | None = None,
        resource_id: str | None = None,
        channel_id: str | None = None,
        outcome: Literal["success", "denied"] | None = None,
        after: int | None = None,
    ) -> AsyncSubscription[frames.AuditFrame, int]:
        """Follow the entries that match the filters, as server-sent events named `audit.entry`.

        `GET /api/audit-log/stream`

        Args:
            organization_id: A super admin may give `instance`, to read the events of accounts.
            time_zone: An IANA name, for dates and for times with no offset. The default is UTC.
            from_: Inclusive.
            to: Inclusive. A date covers its whole day.
            action: An event's name, or a prefix such as `message.*`.
            user_id: Matches what was done by this person or to them.
            after: Replay the events after this log position. 0 replays them all.
        """
        return self._subscribe(
            Call(
                "GET",
                "/api/audit-log/stream",
                query={
                    "organizationId": organization_id,
                    "timeZone": time_zone,
                    "from": from_,
                    "to": to,
                    "action": action,
                    "actorId": actor_id,
                    "userId": user_id,
                    "resourceType": resource_type,
                    "resourceId": resource_id,
                    "channelId": channel_id,
                    "outcome": outcome,
                },
            ),
            LogCursor(after),
        )

    async def get_audit_entry(
        self, entry_id: str, *, organization_id: str | None = None
    ) -> Answer[schemas.AuditEntry]:
        """Read one entry.

        `GET /api/audit-log/{entryId}`

        Args:
            organization_id: A super admin may give `instance`, to read the events of accounts.
        """
        return await self._answer(
            Call(
                "GET",
                f"/api/audit-log/{segment(entry_id)}",
                query={"organizationId": organization_id},
            )
        )

    async def erase_user(
        self, user_id: str, *, dry_run: bool | None = None
    ) -> Answer[schemas.ErasureView | schemas.DryRunView]:
        """Permanently remove a person's words, files and details.

        The answer is 202 if the erasure is still running after ten seconds. Send the same
        request again to learn its status.

        `POST /api/users/{userId}/erase`

        Args:
            dry_run: Count what would be erased, and change nothing.
        """
        return await self._answer(
            Call("POST", f"/api/users/{segment(user_id)}/erase", query={"dryRun": dry_run})
        )

    async def erase_message(
        self, message_id: str, *, dry_run: bool | None = None
    ) -> Answer[schemas.ErasureView | schemas.DryRunView]:
        """Permanently remove every version of a message, and its files.

        The answer is 202 if the erasure is still running after ten seconds. Send the same
        request again to learn its status.

        `POST /api/messages/{messageId}/erase`

        Args:
            dry_run: Count what would be erased, and change nothing.
        """
        return await self._answer(
            Call("POST", f"/api/messages/{segment(message_id)}/erase", query={"dryRun": dry_run})
        )

    async def erase_invitation(
        self, invitation_id: str, *, dry_run: bool | None = None
    ) -> Answer[schemas.ErasureView | schemas.DryRunView]:
        """Permanently remove an invitation's address and name, which also revokes it.

        Erasing a person erases their invitations too, so this is for someone who never joined.

        `POST /api/invitations/{invitationId}/erase`

        Args:
            dry_run: Count what would be erased, and change nothing.
        """
        return await self._answer(
            Call(
                "POST",
                f"/api/invitations/{segment(invitation_id)}/erase",
                query={"dryRun": dry_run},
            )
        )

    async def list_projections(
        self,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        direction: Literal["forward", "backward"] | None = None,
    ) -> AsyncPage[schemas.ProjectionStatus]:
        """Show how far each read model is behind the log.

        A read model that is being rebuilt has a second row, in the state `building`.

        `GET /api/ops/projections`
        """
        return await self._page(
            Call(
                "GET",
                "/api/ops/projections",
                query={"cursor": cursor, "limit": limit, "direction": direction},
            )
        )

    async def rebuild_projection(self, name: str) -> Answer[schemas.ProjectionStatus]:
        """Ask a worker to rebuild a read model. The live one serves until the new one is ready.

        `POST /api/ops/projections/{name}/rebuild`
        """
        return await self._answer(Call("POST", f"/api/ops/projections/{segment(name)}/rebuild"))

    async def retry_projection(self, name: str) -> Answer[schemas.ProjectionStatus]:
        """Make a halted read model retry the event that it failed on.

        `POST /api/ops/projections/{name}/retry`
        """
        return await self._answer(Call("POST", f"/api/ops/projections/{segment(name)}/retry"))

    async def skip_projection_event(
        self, name: str, *, position: int
    ) -> Answer[schemas.ProjectionStatus]:
        """Make a read model leave out the event that halted it, now and in every rebuild.

        `POST /api/ops/projections/{name}/skip`

        Args:
            position: The `haltedAt` of its status.
        """
        return await self._answer(
            Call("POST", f"/api/ops/projections/{segment(name)}/skip", body={"position": position})
        )

    async def list_read_model_rows(
        self,
        name: str,
        table: str,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        direction: Literal["forward", "backward"] | None = None,
        order: Literal["asc", "desc"] | None = None,
    ) -> AsyncPage[dict[str, Any]]:
        """List your organization's rows in a table of an installed read model.

        Rows are in the order of the table's key. Each column of the key gives three filters,
        such as `day`, `day.from` and `day.to`, and a range includes both its ends. Only an owner
        may read a read model that declares private fields, and the revision log records each
        such read.

        `GET /api/read-models/{name}/{table}`
        """
        return await self._page(
            Call(
                "GET",
                f"/api/read-models/{segment(name)}/{segment(table)}",
                query={"cursor": cursor, "limit": limit, "direction": direction, "order": order},
            )
        )

    async def metrics(self) -> Answer[str]:
        """Read the Prometheus metrics. This takes a super admin's token, or METRICS_TOKEN.

        `GET /metrics`
        """
        return await self._text(Call("GET", "/metrics"))

    async def create_session(
        self,
        *,
        backend: Literal["openai-chat-completions", "openai-responses", "anthropic-messages"]
        | None = OMITTED,
        model: str | None = OMITTED,
        base_url: str | None = OMITTED,
        reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
        | None = OMITTED,
        max_tokens: int | None = OMITTED,
        extra_headers: Mapping[str, str] | None = OMITTED,
        ssh_host: str | None = OMITTED,
        ssh_port: int | None = OMITTED,
        ssh_identity_file: str | None = OMITTED,
        cwd: str | None = OMITTED,
        behavior: schemas.Behavior = OMITTED,
        project_id: str | None = OMITTED,
        first_chat: bool = OMITTED,
        model_config_id: str | None = OMITTED,
        sandbox: schemas.Sandbox | None = OMITTED,
    ) -> Answer[schemas.Snapshot]:
        """Create a session.

        With `first_chat`, if the project already has a session, its first session is returned
        and nothing is created.

        `POST /sessions`

        Args:
            ssh_identity_file: A file on the server.
        """
        return await self._answer(
            Call(
                "POST",
                "/sessions",
                body=given(
                    {
                        "backend": backend,
                        "model": model,
                        "base_url": base_url,
                        "reasoning_effort": reasoning_effort,
                        "max_tokens": max_tokens,
                        "extra_headers": extra_headers,
                        "ssh_host": ssh_host,
                        "ssh_port": ssh_port,
                        "ssh_identity_file": ssh_identity_file,
                        "cwd": cwd,
                        "behavior": behavior,
                        "project_id": project_id,
                        "first_chat": first_chat,
                        "model_config_id": model_config_id,
                        "sandbox": sandbox,
                    }
                ),
            ),
            envelope=None,
        )

    async def list_sessions(
        self,
        *,
        limit: int | None = None,
        after: str | None = None,
        cursor: str | None = None,
        project_id: str | None = None,
    ) -> AsyncPage[schemas.SessionEntry]:
        """List sessions.

        Pinned sessions come first, and each group is ordered by `sort_order`. Delegates come
        last.

        `GET /sessions`

        Args:
            limit: Without it, everything is returned.
            after: Take it from the previous page's `Link` header.
            cursor: The previous page's `Link` header has it.
        """
        return await self._page(
            Call(
                "GET",
                "/sessions",
                query={"limit": limit, "after": after, "cursor": cursor, "project_id": project_id},
            ),
            envelope=None,
        )

    async def order_sessions(
        self, *, pinned: bool, expected_versions: Mapping[str, int], session_ids: list[str]
    ) -> Answer[schemas.OrderedSessions]:
        """Reorder either the pinned sessions or the unpinned ones.

        `PUT /sessions/order`
        """
        return await self._answer(
            Call(
                "PUT",
                "/sessions/order",
                body={
                    "pinned": pinned,
                    "expected_versions": expected_versions,
                    "session_ids": session_ids,
                },
            ),
            envelope=None,
        )

    async def get_session(
        self,
        session_id: str,
        *,
        message_limit: int | None = None,
        include_workspace: bool | None = None,
    ) -> Answer[schemas.Snapshot]:
        """Read a snapshot of a session.

        The snapshot reflects every event up to its `thread_event_boundary`, and none after it.

        `GET /sessions/{session_id}`

        Args:
            include_workspace: Set it to false to spare a call of git.
        """
        return await self._answer(
            Call(
                "GET",
                f"/sessions/{segment(session_id)}",
                query={"message_limit": message_limit, "include_workspace": include_workspace},
            ),
            envelope=None,
        )

    async def delete_session(self, session_id: str) -> Answer[None]:
        """Delete a session and its delegates. Any run that is under way is cancelled.

        `DELETE /sessions/{session_id}`
        """
        return await self._answer(Call("DELETE", f"/sessions/{segment(session_id)}"), envelope=None)

    async def get_transcript(
        self, session_id: str, *, before: int | None = None, limit: int | None = None
    ) -> Answer[schemas.TranscriptOutput]:
        """Read a page of the transcript, starting from its end.

        To get older messages, pass the `start` of the previous page as `before`.

        `GET /sessions/{session_id}/messages`
        """
        return await self._answer(
            Call(
                "GET",
                f"/sessions/{segment(session_id)}/messages",
                query={"before": before, "limit": limit},
            ),
            envelope=None,
        )

    async def present_session(
        self,
        session_id: str,
        *,
        expected_version: int,
        title: str | Literal[""] | None,
        pinned: bool,
    ) -> Answer[schemas.SessionSummary]:
        """Set a session's title, and pin or unpin it.

        `PUT /sessions/{session_id}/presentation`
        """
        return await self._answer(
            Call(
                "PUT",
                f"/sessions/{segment(session_id)}/presentation",
                body={"expected_version": expected_version, "title": title, "pinned": pinned},
            ),
            envelope=None,
        )

    async def list_session_events(
        self,
        session_id: str,
        *,
        after_epoch_id: str | None = None,
        after_sequence_id: int | None = None,
        limit: int | None = None,
    ) -> Answer[schemas.Envelopes]:
        """List a session's events, oldest first.

        There are more pages until an event's `sequence_id` equals that of `boundary`.

        `GET /sessions/{session_id}/events`
        """
        return await self._answer(
            Call(
                "GET",
                f"/sessions/{segment(session_id)}/events",
                query={
                    "after_epoch_id": after_epoch_id,
                    "after_sequence_id": after_sequence_id,
                    "limit": limit,
                },
            ),
            envelope=None,
        )

    async def start_run(
        self, session_id: str, *, idempotency_key: str | None = None, prompt: str
    ) -> Answer[schemas.RunAccepted]:
        """Start a run with a prompt. The session must be idle.

        `POST /sessions/{session_id}/runs`

        Args:
            idempotency_key: A repeat with the same key and body only returns the first answer.
        """
        return await self._answer(
            Call(
                "POST",
                f"/sessions/{segment(session_id)}/runs",
                headers={"Idempotency-Key": idempotency_key},
                body={"prompt": prompt},
                keyed=True,
            ),
            envelope=None,
        )

    async def steer_run(
        self, session_id: str, *, idempotency_key: str | None = None, instruction: str
    ) -> Answer[schemas.RunAccepted]:
        """Add an instruction to the current run. The model sees it in its next call.

        `POST /sessions/{session_id}/steering`

        Args:
            idempotency_key: A repeat with the same key and body only returns the first answer.
        """
        return await self._answer(
            Call(
                "POST",
                f"/sessions/{segment(session_id)}/steering",
                headers={"Idempotency-Key": idempotency_key},
                body={"instruction": instruction},
                keyed=True,
            ),
            envelope=None,
        )

    async def steer_thread(
        self, session_id: str, name: str, *, idempotency_key: str | None = None, instruction: str
    ) -> Answer[schemas.RunAccepted]:
        """Add an instruction to the action that one of an orchestrator's threads is working on.

        `POST /sessions/{session_id}/threads/{name}/steering`

        Args:
            idempotency_key: A repeat with the same key and body only returns the first answer.
        """
        return await self._answer(
            Call(
                "POST",
                f"/sessions/{segment(session_id)}/threads/{segment(name)}/steering",
                headers={"Idempotency-Key": idempotency_key},
                body={"instruction": instruction},
                keyed=True,
            ),
            envelope=None,
        )

    async def cancel_run(self, session_id: str) -> Answer[schemas.RunAccepted]:
        """Cancel the run, if there is one.

        `POST /sessions/{session_id}/cancel-active-run`
        """
        return await self._answer(
            Call("POST", f"/sessions/{segment(session_id)}/cancel-active-run"), envelope=None
        )

    async def cancel_named_run(self, session_id: str, run_id: str) -> Answer[schemas.RunAccepted]:
        """Cancel this run and no other. It is refused if the run has already ended.

        `POST /sessions/{session_id}/runs/{run_id}/cancel`
        """
        return await self._answer(
            Call("POST", f"/sessions/{segment(session_id)}/runs/{segment(run_id)}/cancel"),
            envelope=None,
        )

    async def get_permissions(self, session_id: str) -> Answer[schemas.Permissions]:
        """Read the approval mode, the pending requests, and the commands that are always allowed.

        `GET /sessions/{session_id}/permissions`
        """
        return await self._answer(
            Call("GET", f"/sessions/{segment(session_id)}/permissions"), envelope=None
        )

    async def set_approval_mode(
        self, session_id: str, *, mode: Literal["manual", "review_edits", "auto_approve"]
    ) -> Answer[schemas.Permissions]:
        """Choose whether commands, and changes to files, wait for a person's approval.

        Choosing `auto_approve` also approves the requests that are pending now.

        `PUT /sessions/{session_id}/permissions/mode`
        """
        return await self._answer(
            Call("PUT", f"/sessions/{segment(session_id)}/permissions/mode", body={"mode": mode}),
            envelope=None,
        )

    async def answer_permission(
        self, session_id: str, request: str, *, reply: Literal["once", "always", "reject"]
    ) -> Answer[schemas.Permissions]:
        """Answer a permission request.

        The reply `always` allows that exact command from now on, in this session and its
        delegates.

        `POST /sessions/{session_id}/permissions/{request}`
        """
        return await self._answer(
            Call(
                "POST",
                f"/sessions/{segment(session_id)}/permissions/{segment(request)}",
                body={"reply": reply},
            ),
            envelope=None,
        )

    async def revoke_permission_grant(self, session_id: str, grant: str) -> Answer[None]:
        """Revoke what an `always` allowed, so that it is asked about again.

        `DELETE /sessions/{session_id}/permissions/grants/{grant}`
        """
        return await self._answer(
            Call("DELETE", f"/sessions/{segment(session_id)}/permissions/grants/{segment(grant)}"),
            envelope=None,
        )

    async def revert_session(
        self, session_id: str, *, message_idx: int
    ) -> Answer[schemas.Reverted]:
        """Take back a user's message and all that follows it, and restore the files to before it.

        `POST /sessions/{session_id}/revert`
        """
        return await self._answer(
            Call(
                "POST", f"/sessions/{segment(session_id)}/revert", body={"message_idx": message_idx}
            ),
            envelope=None,
        )

    async def regenerate_reply(
        self, session_id: str, *, message_idx: int
    ) -> Answer[schemas.Regenerated]:
        """Revert to a user's message, and send that prompt again.

        `POST /sessions/{session_id}/regenerate`
        """
        return await self._answer(
            Call(
                "POST",
                f"/sessions/{segment(session_id)}/regenerate",
                body={"message_idx": message_idx},
            ),
            envelope=None,
        )

    async def compact_session(self, session_id: str) -> Answer[schemas.Compacted]:
        """Have the model summarize the transcript, and show it only that summary from now on.

        `POST /sessions/{session_id}/compact`
        """
        return await self._answer(
            Call("POST", f"/sessions/{segment(session_id)}/compact"), envelope=None
        )

    async def fork_session(self, session_id: str, *, message_idx: int) -> Answer[schemas.Forked]:
        """Make a session with a copy of the transcript, through an assistant's turn and its tools.

        `POST /sessions/{session_id}/fork`
        """
        return await self._answer(
            Call(
                "POST", f"/sessions/{segment(session_id)}/fork", body={"message_idx": message_idx}
            ),
            envelope=None,
        )

    async def get_session_config(self, session_id: str) -> Answer[schemas.SessionConfig]:
        """Read a session's model and its settings. A key is never shown.

        `GET /sessions/{session_id}/config`
        """
        return await self._answer(
            Call("GET", f"/sessions/{segment(session_id)}/config"), envelope=None
        )

    async def change_session_config(
        self,
        session_id: str,
        *,
        backend: Literal["openai-chat-completions", "openai-responses", "anthropic-messages"]
        | None = OMITTED,
        model: str | None = OMITTED,
        base_url: str | None = OMITTED,
        reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
        | None = OMITTED,
        max_tokens: int | None = OMITTED,
        extra_headers: Mapping[str, str] | None = OMITTED,
        api_key: str | None = OMITTED,
        api_key_env: str | None = OMITTED,
        context_window: int | None = OMITTED,
        model_config_id: str | None = OMITTED,
        expected_version: int | None = OMITTED,
    ) -> Answer[schemas.SessionConfig]:
        """Change a session's model, its key or its settings, from its next run on.

        `PATCH /sessions/{session_id}/config`

        Args:
            api_key: Write-only.
            api_key_env: Read the key from this environment variable of the worker instead.
            model_config_id: Take all of this configuration's settings first, and follow its key.
            expected_version: The `config_version` that was read.
        """
        return await self._answer(
            Call(
                "PATCH",
                f"/sessions/{segment(session_id)}/config",
                body=given(
                    {
                        "backend": backend,
                        "model": model,
                        "base_url": base_url,
                        "reasoning_effort": reasoning_effort,
                        "max_tokens": max_tokens,
                        "extra_headers": extra_headers,
                        "api_key": api_key,
                        "api_key_env": api_key_env,
                        "context_window": context_window,
                        "model_config_id": model_config_id,
                        "expected_version": expected_version,
                    }
                ),
            ),
            envelope=None,
        )

    async def list_workspace_revisions(
        self, session_id: str, *, limit: int | None = None, after: int | None = None
    ) -> AsyncPage[schemas.WorkspaceRevision]:
        """List what each run changed, and what each revert took back, oldest first.

        `GET /sessions/{session_id}/workspace/revisions`
        """
        return await self._page(
            Call(
                "GET",
                f"/sessions/{segment(session_id)}/workspace/revisions",
                query={"limit": limit, "after": after},
            ),
            envelope=None,
        )

    async def list_revision_changes(
        self, session_id: str, revision: str
    ) -> Answer[schemas.ChangedFiles]:
        """List the files that a revision changed.

        `GET /sessions/{session_id}/workspace/revisions/{revision}/changes`
        """
        return await self._answer(
            Call(
                "GET",
                f"/sessions/{segment(session_id)}/workspace/revisions/{segment(revision)}/changes",
            ),
            envelope=None,
        )

    async def get_goal(self, session_id: str) -> Answer[schemas.Goal | None]:
        """Read a session's goal. The answer is null if it has none.

        `GET /sessions/{session_id}/goal`
        """
        return await self._answer(
            Call("GET", f"/sessions/{segment(session_id)}/goal"), envelope=None
        )

    async def create_goal(
        self, session_id: str, *, objective: str, token_budget: int | None = OMITTED
    ) -> Answer[schemas.Goal]:
        """Set a goal. If a run is under way, the tokens that it has already used do not count.

        `POST /sessions/{session_id}/goal`
        """
        return await self._answer(
            Call(
                "POST",
                f"/sessions/{segment(session_id)}/goal",
                body=given({"objective": objective, "token_budget": token_budget}),
            ),
            envelope=None,
        )

    async def change_goal(
        self,
        session_id: str,
        goal_id: str,
        *,
        expected_version: int,
        objective: str | None = OMITTED,
        token_budget: int | None = OMITTED,
        status: schemas.GoalStatus | None = OMITTED,
    ) -> Answer[schemas.Goal]:
        """Change, pause or resume the goal.

        After a pause, no run that works for the goal starts another model call or tool call.

        `PATCH /sessions/{session_id}/goal/{goal_id}`
        """
        return await self._answer(
            Call(
                "PATCH",
                f"/sessions/{segment(session_id)}/goal/{segment(goal_id)}",
                body=given(
                    {
                        "expected_version": expected_version,
                        "objective": objective,
                        "token_budget": token_budget,
                        "status": status,
                    }
                ),
            ),
            envelope=None,
        )

    async def delete_goal(
        self, session_id: str, goal_id: str, *, expected_version: int
    ) -> Answer[None]:
        """Remove the goal.

        A run that the goal started is cancelled, and so are the goal's delegates. A run that a
        person started continues.

        `DELETE /sessions/{session_id}/goal/{goal_id}`
        """
        return await self._answer(
            Call(
                "DELETE",
                f"/sessions/{segment(session_id)}/goal/{segment(goal_id)}",
                body={"expected_version": expected_version},
            ),
            envelope=None,
        )

    async def list_inbox(
        self, session_id: str, *, limit: int | None = None, after: int | None = None
    ) -> AsyncPage[schemas.InboxItem]:
        """List a session's inbox items by id, including those that are no longer pending.

        `GET /sessions/{session_id}/inbox`
        """
        return await self._page(
            Call(
                "GET",
                f"/sessions/{segment(session_id)}/inbox",
                query={"limit": limit, "after": after},
            ),
            envelope=None,
        )

    async def add_to_inbox(
        self,
        session_id: str,
        *,
        idempotency_key: str | None = None,
        delivery: Literal["steer", "queue"],
        prompt: str,
    ) -> Answer[schemas.InboxItem]:
        """Steer the current run, or queue a prompt.

        The answer shows the item as it was when it was accepted. It may have been delivered
        since.

        `POST /sessions/{session_id}/inbox`

        Args:
            idempotency_key: A repeat with the same key and body only returns the first answer.
        """
        return await self._answer(
            Call(
                "POST",
                f"/sessions/{segment(session_id)}/inbox",
                headers={"Idempotency-Key": idempotency_key},
                body={"delivery": delivery, "prompt": prompt},
                keyed=True,
            ),
            envelope=None,
        )

    async def change_inbox_item(
        self,
        session_id: str,
        item: str,
        *,
        expected_version: int,
        delivery: Literal["steer", "queue"],
    ) -> Answer[schemas.InboxItem]:
        """Change how a pending item is delivered.

        `PATCH /sessions/{session_id}/inbox/{item}`
        """
        return await self._answer(
            Call(
                "PATCH",
                f"/sessions/{segment(session_id)}/inbox/{segment(item)}",
                body={"expected_version": expected_version, "delivery": delivery},
            ),
            envelope=None,
        )

    async def cancel_inbox_item(
        self, session_id: str, item: str, *, expected_version: int
    ) -> Answer[schemas.InboxItem]:
        """Cancel a pending item.

        `DELETE /sessions/{session_id}/inbox/{item}`
        """
        return await self._answer(
            Call(
                "DELETE",
                f"/sessions/{segment(session_id)}/inbox/{segment(item)}",
                body={"expected_version": expected_version},
            ),
            envelope=None,
        )

    async def list_orchestrators(
        self, session_id: str, *, limit: int | None = None, after: str | None = None
    ) -> AsyncPage[schemas.Orchestrator]:
        """List a session's managed orchestrators, oldest first.

        `GET /sessions/{session_id}/orchestrators`

        Args:
            limit: Without it, everything is returned.
            after: Take it from the previous page's `Link` header.
        """
        return await self._page(
            Call(
                "GET",
                f"/sessions/{segment(session_id)}/orchestrators",
                query={"limit": limit, "after": after},
            ),
            envelope=None,
        )

    async def launch_orchestrator(
        self,
        session_id: str,
        *,
        description: str,
        prompt: str,
        background: bool = OMITTED,
        orchestrator_session_id: str | None = OMITTED,
    ) -> Answer[schemas.Orchestrator]:
        """Start an orchestrator or its next generation, or steer it if it is running.

        Unless `background` is true, the answer waits until the orchestrator has ended. Closing
        the connection does not cancel the orchestrator.

        `POST /sessions/{session_id}/orchestrators`
        """
        return await self._answer(
            Call(
                "POST",
                f"/sessions/{segment(session_id)}/orchestrators",
                body=given(
                    {
                        "description": description,
                        "prompt": prompt,
                        "background": background,
                        "orchestrator_session_id": orchestrator_session_id,
                    }
                ),
            ),
            envelope=None,
        )

    async def list_children(
        self, session_id: str, *, limit: int | None = None, after: str | None = None
    ) -> AsyncPage[schemas.Child]:
        """List a session's children, oldest first.

        `GET /sessions/{session_id}/children`

        Args:
            limit: Without it, everything is returned.
            after: Take it from the previous page's `Link` header.
        """
        return await self._page(
            Call(
                "GET",
                f"/sessions/{segment(session_id)}/children",
                query={"limit": limit, "after": after},
            ),
            envelope=None,
        )

    async def launch_child(
        self,
        session_id: str,
        *,
        description: str,
        prompt: str,
        background: bool = OMITTED,
        profile: Literal["general"] | None = OMITTED,
        child_session_id: str | None = OMITTED,
    ) -> Answer[schemas.Child]:
        """Start a child or its next generation, or steer it if it is running.

        Unless `background` is true, the answer waits until the child has ended. Closing the
        connection does not cancel the child.

        `POST /sessions/{session_id}/children`
        """
        return await self._answer(
            Call(
                "POST",
                f"/sessions/{segment(session_id)}/children",
                body=given(
                    {
                        "description": description,
                        "prompt": prompt,
                        "background": background,
                        "profile": profile,
                        "child_session_id": child_session_id,
                    }
                ),
            ),
            envelope=None,
        )

    async def get_orchestrator(
        self, session_id: str, delegate_id: str
    ) -> Answer[schemas.Orchestrator]:
        """Read an orchestrator's status and report.

        `GET /sessions/{session_id}/orchestrators/{delegate_id}`
        """
        return await self._answer(
            Call("GET", f"/sessions/{segment(session_id)}/orchestrators/{segment(delegate_id)}"),
            envelope=None,
        )

    async def get_child(self, session_id: str, delegate_id: str) -> Answer[schemas.Child]:
        """Read a child's status and report.

        `GET /sessions/{session_id}/children/{delegate_id}`
        """
        return await self._answer(
            Call("GET", f"/sessions/{segment(session_id)}/children/{segment(delegate_id)}"),
            envelope=None,
        )

    async def cancel_orchestrator(
        self, session_id: str, delegate_id: str
    ) -> Answer[schemas.Orchestrator]:
        """Cancel an orchestrator's running generation, if it has one.

        `POST /sessions/{session_id}/orchestrators/{delegate_id}/cancel`
        """
        return await self._answer(
            Call(
                "POST",
                f"/sessions/{segment(session_id)}/orchestrators/{segment(delegate_id)}/cancel",
            ),
            envelope=None,
        )

    async def cancel_child(self, session_id: str, delegate_id: str) -> Answer[schemas.Child]:
        """Cancel a child's running generation, if it has one.

        `POST /sessions/{session_id}/children/{delegate_id}/cancel`
        """
        return await self._answer(
            Call("POST", f"/sessions/{segment(session_id)}/children/{segment(delegate_id)}/cancel"),
            envelope=None,
        )

    async def list_skills(self, session_id: str) -> Answer[list[schemas.SkillSummary]]:
        """List the skills that a prompt can ask for with `$name`.

        `GET /sessions/{session_id}/skills`
        """
        return await self._answer(
            Call("GET", f"/sessions/{segment(session_id)}/skills"), envelope=None
        )

    async def list_skipped_skills(self, session_id: str) -> Answer[list[schemas.SkippedSkill]]:
        """List the skills that cannot be used, each with the reason.

        `GET /sessions/{session_id}/skills/skipped`
        """
        return await self._answer(
            Call("GET", f"/sessions/{segment(session_id)}/skills/skipped"), envelope=None
        )

    async def list_workdirs(
        self, *, limit: int | None = None, after: str | None = None, cursor: str | None = None
    ) -> AsyncPage[schemas.Workdir]:
        """List projects. Pinned projects come first, and each group is ordered by `sort_order`.

        `GET /projects`

        Args:
            limit: Without it, everything is returned.
            after: Take it from the previous page's `Link` header.
            cursor: The previous page's `Link` header has it.
        """
        return await self._page(
            Call("GET", "/projects", query={"limit": limit, "after": after, "cursor": cursor}),
            envelope="projects",
        )

    async def create_workdir(
        self,
        *,
        ssh_host: str | None = OMITTED,
        ssh_port: int | None = OMITTED,
        ssh_identity_file: str | None = OMITTED,
        cwd: str | None = OMITTED,
        name: str | None = OMITTED,
        description: str | None = OMITTED,
        default_model_config_id: str | None = OMITTED,
    ) -> Answer[schemas.Workdir]:
        """Create a project for a directory.

        `POST /projects`

        Args:
            ssh_identity_file: A file on the server.
        """
        return await self._answer(
            Call(
                "POST",
                "/projects",
                body=given(
                    {
                        "ssh_host": ssh_host,
                        "ssh_port": ssh_port,
                        "ssh_identity_file": ssh_identity_file,
                        "cwd": cwd,
                        "name": name,
                        "description": description,
                        "default_model_config_id": default_model_config_id,
                    }
                ),
            ),
            envelope=None,
        )

    async def order_workdirs(
        self, *, pinned: bool, expected_versions: Mapping[str, int], project_ids: list[str]
    ) -> Answer[schemas.Workdirs]:
        """Reorder either the pinned projects or the unpinned ones.

        `PUT /projects/order`
        """
        return await self._answer(
            Call(
                "PUT",
                "/projects/order",
                body={
                    "pinned": pinned,
                    "expected_versions": expected_versions,
                    "project_ids": project_ids,
                },
            ),
            envelope=None,
        )

    async def change_workdir(
        self,
        project_id: str,
        *,
        name: str | None = OMITTED,
        description: str | None = OMITTED,
        default_model_config_id: str | None = OMITTED,
        pinned: bool | None = OMITTED,
    ) -> Answer[schemas.Workdir]:
        """Change a project. Its directory never changes.

        `PATCH /projects/{project_id}`
        """
        return await self._answer(
            Call(
                "PATCH",
                f"/projects/{segment(project_id)}",
                body=given(
                    {
                        "name": name,
                        "description": description,
                        "default_model_config_id": default_model_config_id,
                        "pinned": pinned,
                    }
                ),
            ),
            envelope=None,
        )

    async def delete_workdir(
        self, project_id: str, *, sessions: Literal["keep", "delete"] | None = None
    ) -> Answer[schemas.WorkdirDeleted]:
        """Delete a project. Its sessions are kept without a project, unless `sessions` is `delete`.

        `DELETE /projects/{project_id}`
        """
        return await self._answer(
            Call("DELETE", f"/projects/{segment(project_id)}", query={"sessions": sessions}),
            envelope=None,
        )

    async def attach_session(self, project_id: str, *, session_id: str) -> Answer[schemas.Workdir]:
        """Add a session to a project. It must have the same directory, and no project yet.

        `POST /projects/{project_id}/sessions`
        """
        return await self._answer(
            Call(
                "POST", f"/projects/{segment(project_id)}/sessions", body={"session_id": session_id}
            ),
            envelope=None,
        )

    async def browse_ssh(
        self,
        *,
        ssh_host: str | None = OMITTED,
        ssh_port: int | None = OMITTED,
        ssh_identity_file: str | None = OMITTED,
        path: str | None = OMITTED,
    ) -> Answer[schemas.Browsed]:
        """List the subdirectories of a directory on an SSH host, by default the home directory.

        `POST /ssh/browse`

        Args:
            ssh_identity_file: A file on the server.
        """
        return await self._answer(
            Call(
                "POST",
                "/ssh/browse",
                body=given(
                    {
                        "ssh_host": ssh_host,
                        "ssh_port": ssh_port,
                        "ssh_identity_file": ssh_identity_file,
                        "path": path,
                    }
                ),
            ),
            envelope=None,
        )

    async def browse_local(
        self, *, path: str | None = None, hidden: bool | None = None
    ) -> Answer[schemas.Browsed]:
        """List the subdirectories of a directory on the server, by default the home directory.

        `GET /fs/browse`

        Args:
            hidden: Also list the names that begin with a dot.
        """
        return await self._answer(
            Call("GET", "/fs/browse", query={"path": path, "hidden": hidden}), envelope=None
        )

    async def list_model_configs(
        self, *, limit: int | None = None, after: str | None = None, cursor: str | None = None
    ) -> AsyncPage[schemas.ModelConfig]:
        """List model configurations.

        `GET /model-configs`

        Args:
            limit: Without it, everything is returned.
            after: Take it from the previous page's `Link` header.
            cursor: The previous page's `Link` header has it.
        """
        return await self._page(
            Call("GET", "/model-configs", query={"limit": limit, "after": after, "cursor": cursor}),
            envelope="configurations",
        )

    async def create_model_config(
        self,
        *,
        backend: Literal["openai-chat-completions", "openai-responses", "anthropic-messages"]
        | None = OMITTED,
        model: str | None = OMITTED,
        base_url: str | None = OMITTED,
        reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
        | None = OMITTED,
        max_tokens: int | None = OMITTED,
        extra_headers: Mapping[str, str] | None = OMITTED,
        api_key: str | None = OMITTED,
        api_key_env: str | None = OMITTED,
        context_window: int | None = OMITTED,
        name: str | None = OMITTED,
    ) -> Answer[schemas.ModelConfig]:
        """Save a model's settings under a name. It needs `name`, `backend` and `model`.

        `POST /model-configs`

        Args:
            api_key: Write-only.
            api_key_env: Read the key from this environment variable of the worker instead.
        """
        return await self._answer(
            Call(
                "POST",
                "/model-configs",
                body=given(
                    {
                        "backend": backend,
                        "model": model,
                        "base_url": base_url,
                        "reasoning_effort": reasoning_effort,
                        "max_tokens": max_tokens,
                        "extra_headers": extra_headers,
                        "api_key": api_key,
                        "api_key_env": api_key_env,
                        "context_window": context_window,
                        "name": name,
                    }
                ),
            ),
            envelope=None,
        )

    async def change_model_config(
        self,
        config_id: str,
        *,
        backend: Literal["openai-chat-completions", "openai-responses", "anthropic-messages"]
        | None = OMITTED,
        model: str | None = OMITTED,
        base_url: str | None = OMITTED,
        reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
        | None = OMITTED,
        max_tokens: int | None = OMITTED,
        extra_headers: Mapping[str, str] | None = OMITTED,
        api_key: str | None = OMITTED,
        api_key_env: str | None = OMITTED,
        context_window: int | None = OMITTED,
        name: str | None = OMITTED,
    ) -> Answer[schemas.ModelConfig]:
        """Change a configuration. Its sessions keep their settings, but get a new key.

        `PATCH /model-configs/{config_id}`

        Args:
            api_key: Write-only.
            api_key_env: Read the key from this environment variable of the worker instead.
        """
        return await self._answer(
            Call(
                "PATCH",
                f"/model-configs/{segment(config_id)}",
                body=given(
                    {
                        "backend": backend,
                        "model": model,
                        "base_url": base_url,
                        "reasoning_effort": reasoning_effort,
                        "max_tokens": max_tokens,
                        "extra_headers": extra_headers,
                        "api_key": api_key,
                        "api_key_env": api_key_env,
                        "context_window": context_window,
                        "name": name,
                    }
                ),
            ),
            envelope=None,
        )

    async def delete_model_config(self, config_id: str) -> Answer[None]:
        """Delete a configuration. This is refused while it is a project's default.

        `DELETE /model-configs/{config_id}`
        """
        return await self._answer(
            Call("DELETE", f"/model-configs/{segment(config_id)}"), envelope=None
        )

    async def list_provider_models(
        self,
        *,
        backend: Literal["openai-chat-completions", "openai-responses", "anthropic-messages"],
        base_url: str | None = OMITTED,
        api_key: str | None = OMITTED,
        api_key_env: str | None = OMITTED,
        extra_headers: Mapping[str, str] | None = OMITTED,
    ) -> Answer[schemas.ProviderModels]:
        """List a provider's models, which also tests the key. Nothing is stored.

        `POST /providers/models`

        Args:
            api_key_env: Without `api_key`, read the key from this variable of the API process.
        """
        return await self._answer(
            Call(
                "POST",
                "/providers/models",
                body=given(
                    {
                        "backend": backend,
                        "base_url": base_url,
                        "api_key": api_key,
                        "api_key_env": api_key_env,
                        "extra_headers": extra_headers,
                    }
                ),
            ),
            envelope=None,
        )

    async def list_mcp_servers(
        self, *, limit: int | None = None, after: str | None = None
    ) -> AsyncPage[schemas.McpServer]:
        """List MCP servers, by name.

        `GET /mcp_library/servers`

        Args:
            limit: Without it, everything is returned.
            after: Take it from the previous page's `Link` header.
        """
        return await self._page(
            Call("GET", "/mcp_library/servers", query={"limit": limit, "after": after}),
            envelope="servers",
        )

    async def add_mcp_server(
        self,
        *,
        command: str | None = OMITTED,
        args: list[str] | None = OMITTED,
        env: Mapping[str, Any] | None = OMITTED,
        url: str | None = OMITTED,
        headers: Mapping[str, Any] | None = OMITTED,
        enabled: bool = OMITTED,
        timeout_seconds: float = OMITTED,
        allowed_tools: list[str] | None = OMITTED,
        denied_tools: list[str] | None = OMITTED,
        name: str,
    ) -> Answer[schemas.McpServer]:
        """Add a server, and try to connect. `status` says whether that worked.

        `POST /mcp_library/servers`

        Args:
            command: A program to run on the worker, for stdio.
            env: Its values are write-only.
            url: The address of a streamable HTTP server.
            headers: Its values are write-only.
            timeout_seconds: The time limit of one tool call.
            allowed_tools: Offer only these. Null means all.
            denied_tools: Never offer these, even if allowed.
        """
        return await self._answer(
            Call(
                "POST",
                "/mcp_library/servers",
                body=given(
                    {
                        "command": command,
                        "args": args,
                        "env": env,
                        "url": url,
                        "headers": headers,
                        "enabled": enabled,
                        "timeout_seconds": timeout_seconds,
                        "allowed_tools": allowed_tools,
                        "denied_tools": denied_tools,
                        "name": name,
                    }
                ),
            ),
            envelope=None,
        )

    async def get_mcp_server(self, name: str) -> Answer[schemas.McpServer]:
        """Read a server, with its tools.

        `GET /mcp_library/servers/{name}`
        """
        return await self._answer(
            Call("GET", f"/mcp_library/servers/{segment(name)}"), envelope=None
        )

    async def change_mcp_server(
        self,
        name: str,
        *,
        command: str | None = OMITTED,
        args: list[str] | None = OMITTED,
        env: Mapping[str, Any] | None = OMITTED,
        url: str | None = OMITTED,
        headers: Mapping[str, Any] | None = OMITTED,
        enabled: bool = OMITTED,
        timeout_seconds: float = OMITTED,
        allowed_tools: list[str] | None = OMITTED,
        denied_tools: list[str] | None = OMITTED,
    ) -> Answer[schemas.McpServer]:
        """Change a server. A new `command` or `url` drops the credentials of the old one.

        `PATCH /mcp_library/servers/{name}`

        Args:
            command: A program to run on the worker, for stdio.
            env: Its values are write-only.
            url: The address of a streamable HTTP server.
            headers: Its values are write-only.
            timeout_seconds: The time limit of one tool call.
            allowed_tools: Offer only these. Null means all.
            denied_tools: Never offer these, even if allowed.
        """
        return await self._answer(
            Call(
                "PATCH",
                f"/mcp_library/servers/{segment(name)}",
                body=given(
                    {
                        "command": command,
                        "args": args,
                        "env": env,
                        "url": url,
                        "headers": headers,
                        "enabled": enabled,
                        "timeout_seconds": timeout_seconds,
                        "allowed_tools": allowed_tools,
                        "denied_tools": denied_tools,
                    }
                ),
            ),
            envelope=None,
        )

    async def remove_mcp_server(self, name: str) -> Answer[None]:
        """Remove a server and its tokens.

        `DELETE /mcp_library/servers/{name}`
        """
        return await self._answer(
            Call("DELETE", f"/mcp_library/servers/{segment(name)}"), envelope=None
        )

    async def connect_mcp_server(self, name: str) -> Answer[schemas.McpServer]:
        """Connect to a server again, and refresh its status and its list of tools.

        `POST /mcp_library/servers/{name}/connect`
        """
        return await self._answer(
            Call("POST", f"/mcp_library/servers/{segment(name)}/connect"), envelope=None
        )

    async def start_mcp_oauth(
        self, name: str, *, client_id: str | None = OMITTED, client_secret: str | None = OMITTED
    ) -> Answer[schemas.McpConsent]:
        """Begin OAuth with a server. A person must open `authorization_url` within ten minutes.

        `POST /mcp_library/servers/{name}/oauth/start`

        Args:
            client_id: Give this if the server does not support dynamic client registration.
        """
        return await self._answer(
            Call(
                "POST",
                f"/mcp_library/servers/{segment(name)}/oauth/start",
                body=given({"client_id": client_id, "client_secret": client_secret}),
            ),
            envelope=None,
        )

    async def finish_mcp_oauth(
        self,
        name: str,
        *,
        state: str,
        code: str | None = None,
        iss: str | None = None,
        error: str | None = None,
    ) -> Answer[schemas.McpStatus]:
        """Finish OAuth with a server.

        The authorization server sends the browser here. The request needs no token, because
        `state` proves that it belongs to the authorization that was begun.

        `GET /mcp_library/servers/{name}/oauth/callback`
        """
        return await self._answer(
            Call(
                "GET",
                f"/mcp_library/servers/{segment(name)}/oauth/callback",
                query={"state": state, "code": code, "iss": iss, "error": error},
                public=True,
            ),
            envelope=None,
        )

    async def get_workspace(self, session_id: str) -> Answer[schemas.Workspace]:
        """Read the current branch and the uncommitted changes, as the session's snapshot has them.

        `GET /sessions/{session_id}/workspace`
        """
        return await self._answer(
            Call("GET", f"/sessions/{segment(session_id)}/workspace"), envelope=None
        )

    async def list_workspace_files(
        self, session_id: str, *, revision: int | None = None
    ) -> Answer[schemas.WorkspaceFiles]:
        """List the files that git does not ignore, or the files of a revision.

        `GET /sessions/{session_id}/workspace/files`

        Args:
            revision: The id of one of the session's revisions.
        """
        return await self._answer(
            Call(
                "GET",
                f"/sessions/{segment(session_id)}/workspace/files",
                query={"revision": revision},
            ),
            envelope=None,
        )

    async def get_workspace_file(
        self, session_id: str, *, revision: int | None = None, path: str
    ) -> Answer[schemas.WorkspaceFile]:
        """Read a file as it is now, or as it is in a revision.

        `GET /sessions/{session_id}/workspace/file`

        Args:
            revision: The id of one of the session's revisions.
            path: It is relative to the session's directory.
        """
        return await self._answer(
            Call(
                "GET",
                f"/sessions/{segment(session_id)}/workspace/file",
                query={"revision": revision, "path": path},
            ),
            envelope=None,
        )

    async def get_workspace_diff(
        self,
        session_id: str,
        *,
        revision: int | None = None,
        path: str,
        stage: Literal["all", "staged", "unstaged", "untracked"] | None = None,
        context: int | None = None,
    ) -> Answer[schemas.FileDiff]:
        """Read a file's uncommitted changes, or its change in a revision.

        `GET /sessions/{session_id}/workspace/diff`

        Args:
            revision: The id of one of the session's revisions.
            path: It is relative to the session's directory.
        """
        return await self._answer(
            Call(
                "GET",
                f"/sessions/{segment(session_id)}/workspace/diff",
                query={"revision": revision, "path": path, "stage": stage, "context": context},
            ),
            envelope=None,
        )

    async def list_workspace_branches(self, session_id: str) -> Answer[schemas.WorkspaceBranches]:
        """List the repository's local branches.

        `GET /sessions/{session_id}/workspace/branches`
        """
        return await self._answer(
            Call("GET", f"/sessions/{segment(session_id)}/workspace/branches"), envelope=None
        )

    async def switch_workspace_branch(
        self, session_id: str, *, name: str, create: bool = OMITTED
    ) -> Answer[schemas.WorkspaceBranches]:
        """Switch to a branch, or with `create` to a new one. The session must be idle.

        `POST /sessions/{session_id}/workspace/branches`
        """
        return await self._answer(
            Call(
                "POST",
                f"/sessions/{segment(session_id)}/workspace/branches",
                body=given({"name": name, "create": create}),
            ),
            envelope=None,
        )

    async def commit_workspace(
        self, session_id: str, *, message: str
    ) -> Answer[schemas.WorkspaceCommit]:
        """Commit every change in the session's directory. The session must be idle.

        `POST /sessions/{session_id}/workspace/commit`
        """
        return await self._answer(
            Call(
                "POST",
                f"/sessions/{segment(session_id)}/workspace/commit",
                body={"message": message},
            ),
            envelope=None,
        )

    async def health_health_get(self) -> Answer[schemas.Health]:
        """Whether the store answers.

        `GET /health`
        """
        return await self._answer(Call("GET", "/health", public=True), envelope=None)

    async def readyz_readyz_get(self) -> Answer[schemas.Readiness]:
        """Whether to send traffic.

        `GET /readyz`
        """
        return await self._answer(Call("GET", "/readyz", public=True), envelope=None)

    async def api_health_api_health_get(self) -> Answer[schemas.ServiceHealth]:
        """Whether the process answers.

        `GET /api/health`
        """
        return await self._answer(Call("GET", "/api/health", public=True))

    async def api_ready_api_health_ready_get(self) -> Answer[schemas.ServiceReadiness]:
        """The checks of /readyz, in the workspace's envelope.

        `GET /api/health/ready`
        """
        return await self._answer(Call("GET", "/api/health/ready", public=True))
