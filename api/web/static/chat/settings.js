/** A channel's details, members, agents and hooks. */
import { button } from "../components/button.js";
import { channelName, personOptions } from "../components/choices.js";
import { ask, confirm, showOnce } from "../components/dialog.js";
import { badge, empty, facts, listing, page, section, table, titled } from "../components/page.js";
import { all, isWriter, me, send } from "../core/api.js";
import { component, h } from "../core/dom.js";
import { date, when } from "../core/format.js";
import { paged } from "../core/resource.js";
import { go } from "../core/router.js";
import { agents, nameOf } from "../core/workspace.js";
import { openConversation } from "./links.js";

const CHANNEL = "/api/channels/{channelId}";

/** @typedef {{ channel: Channel }} Props */

export const ChannelSettings = component((/** @type {Props} */ props) => {
  const path = { channelId: props.channel.id };
  const edit = () =>
    ask({
      title: "Edit the channel",
      fields: [
        { name: "label", label: "Name", required: true, value: props.channel.label },
        { name: "topic", label: "Topic", value: props.channel.topic },
        { name: "description", label: "Description", type: "textarea", value: props.channel.description },
      ],
      submit: "Save",
      onsubmit: (body) => send(`PATCH ${CHANNEL}`, { path, body }),
    });
  const archive = () =>
    confirm("Archive this channel?", "It can still be read and searched, but no one can write in it.", "Archive", () =>
      send(`POST ${CHANNEL}/archive`, { path }),
    );
  const mute = () => send(`PATCH ${CHANNEL}/notifications`, { path, body: { muted: !props.channel.muted } });

  return () => {
    const { channel } = props;
    const [isDirect, manages] = [channel.type === "dm", channel.viewerCanManage && !channel.archivedAt];
    const actions = [
      button(channel.muted ? "Unmute" : "Mute", mute, { icon: "bell" }),
      manages && [button("Edit", edit), button("Archive", archive)],
      channel.viewerCanManage &&
        channel.archivedAt &&
        button("Unarchive", () => send(`POST ${CHANNEL}/unarchive`, { path })),
    ];
    return page(
      { title: channelName(channel), about: "Details and settings", back: `#/chat/${channel.id}` },
      section(
        { title: "About", actions },
        facts({
          "Who can read it": channel.visibility === "private" ? "Only its members" : "Everyone in the organization",
          Topic: channel.topic,
          Description: channel.description,
          Notifications: channel.muted ? "Muted. You are alerted only when someone names you." : "On",
        }),
      ),
      Members({ channel }),
      !isDirect && agentsSection(channel),
      manages && Hooks({ channel }),
    );
  };
});

const Members = component((/** @type {Props} */ props, signal) => {
  const path = { channelId: props.channel.id };
  const members = paged(`GET ${CHANNEL}/members`, { path }, signal);

  async function add() {
    const [everyone, present] = await Promise.all([all("GET /api/users"), all(`GET ${CHANNEL}/members`, { path })]);
    const others = everyone.filter(({ id, active }) => active && !present.some(({ userId }) => userId === id));
    await ask({
      title: "Add people",
      text: props.channel.visibility === "private" && "They will be able to read all of its history.",
      fields: [{ name: "userIds", label: "People", type: "checkboxes", options: personOptions(others) }],
      submit: "Add",
      async onsubmit({ userIds }) {
        for (const userId of userIds) await send(`POST ${CHANNEL}/members`, { path, body: { userId } });
      },
    });
  }

  /** @param {Schemas["MemberView"]} member */
  function removal({ userId, displayName }) {
    const remove = () => send(`DELETE ${CHANNEL}/members/{userId}`, { path: { ...path, userId } });
    const isPrivate = props.channel.visibility === "private";
    if (userId !== me().id) {
      const text = isPrivate ? "They will no longer be able to read it." : "They can still read it, and join again.";
      return (
        props.channel.viewerCanManage &&
        button("Remove", () => confirm(`Remove ${displayName}?`, text, "Remove", remove), { kind: "small" })
      );
    }
    const text = !isPrivate
      ? "You can join it again."
      : members.value?.length === 1
        ? "You are its only member. Once you leave, no one can read it until an owner recovers it."
        : "You can come back only if a member adds you.";
    return button(
      "Leave",
      () => confirm("Leave this channel?", text, "Leave", () => remove().then(() => go("#/chat"))),
      { kind: "small" },
    );
  }

  return () =>
    section(
      {
        title: "Members",
        actions: props.channel.viewerCanManage && !props.channel.archivedAt && button("Add people", add),
      },
      listing(members, empty("No one has joined"), (rows) =>
        table(rows, {
          Name: ({ displayName, handle }) => titled(displayName, handle && `@${handle}`),
          Joined: ({ joinedAt }) => when(joinedAt, date),
          "": (member) => [
            member.userId !== me().id &&
              isWriter() &&
              button("Message", () => openConversation({ userIds: [member.userId] }), { kind: "small" }),
            props.channel.type !== "dm" && removal(member),
          ],
        }),
      ),
    );
});

/** @param {Channel} channel */
function agentsSection({ id: channelId, viewerCanManage, archivedAt }) {
  const [present, others] = [true, false].map((isIn) =>
    agents().filter(({ channelIds }) => channelIds.includes(channelId) === isIn),
  );
  const add = () =>
    ask({
      title: "Add an agent",
      text: "It can then read this channel, and answers when it is mentioned.",
      fields: [{ name: "agentId", label: "Agent", type: "select", options: others.map(({ id, name }) => [id, name]) }],
      submit: "Add",
      onsubmit: ({ agentId }) =>
        send("POST /api/agents/{agentId}/bindings", { path: { agentId }, body: { channelId } }),
    });
  const remove = (agentId) =>
    send("DELETE /api/agents/{agentId}/bindings/{channelId}", { path: { agentId, channelId } });
  return section(
    { title: "Agents", actions: viewerCanManage && !archivedAt && others.length > 0 && button("Add an agent", add) },
    present.length
      ? table(present, {
          Name: ({ name }) => h("strong", name),
          "": ({ id }) => viewerCanManage && button("Remove", () => remove(id), { kind: "small" }),
        })
      : empty("No agent answers here", "An admin creates agents, and whoever manages the channel adds them."),
  );
}

const Hooks = component((/** @type {Props} */ { channel }, signal) => {
  const path = { channelId: channel.id };
  const hooks = paged(`GET ${CHANNEL}/hooks`, { path }, signal);

  async function create() {
    const fields = [{ name: "name", label: "Name", required: true, hint: "Its messages are posted under this name." }];
    const made = await ask({
      title: "New hook",
      fields,
      submit: "Create hook",
      onsubmit: (body) => send(`POST ${CHANNEL}/hooks`, { path, body }),
    });
    if (made)
      await showOnce(
        "The hook’s address",
        "It takes Slack’s format, and is shown only now. Whoever has it can post here.",
        { URL: made.url },
      );
  }

  /** @param {Schemas["HookView"]} hook */
  function actions({ id: hookId, name, suspendedBy }) {
    const inputs = { path: { ...path, hookId } };
    const revoke = () =>
      confirm(`Revoke ${name}?`, "Its address stops working for good.", "Revoke", () =>
        send(`DELETE ${CHANNEL}/hooks/{hookId}`, inputs),
      );
    return [
      suspendedBy && button("Enable", () => send(`POST ${CHANNEL}/hooks/{hookId}/enable`, inputs), { kind: "small" }),
      button("Revoke", revoke, { kind: "small" }),
    ];
  }

  return () =>
    section(
      { title: "Hooks", actions: button("New hook", create) },
      listing(hooks, empty("No hooks", "A hook lets a CI job or a monitor post here, with no login."), (rows) =>
        table(rows, {
          Name: ({ name, createdBy }) => titled(name, `Made by ${nameOf(createdBy)}`),
          Status: ({ suspendedBy, enabledBy }) =>
            suspendedBy
              ? h(
                  ".titled",
                  badge("Suspended", "warn"),
                  h(
                    "small",
                    suspendedBy === "restore"
                      ? "The store was restored."
                      : `${nameOf(enabledBy)} may no longer post here.`,
                  ),
                )
              : badge("Active", "good"),
          "": actions,
        }),
      ),
    );
});
