/** The channels that one has joined and one's conversations, and starting more. */
import { avatar } from "../components/avatar.js";
import { iconButton } from "../components/button.js";
import { personOptions } from "../components/choices.js";
import { ask } from "../components/dialog.js";
import { icon } from "../components/icon.js";
import { loaded, navGroup, navLink } from "../components/page.js";
import { all, isWriter, me, send } from "../core/api.js";
import { h } from "../core/dom.js";
import { go } from "../core/router.js";
import { agents, channelList, joinedChannels, rights, unreadAlerts } from "../core/workspace.js";
import { openConversation } from "./links.js";

/** @param {Channel} channel */
export function channelMark({ type, visibility, userIds, agentIds, label }) {
  if (type !== "dm") return icon(visibility === "private" ? "lock" : "channel");
  const others = [...userIds.filter((id) => id !== me().id), ...agentIds];
  if (others.length > 1) return icon("people");
  return avatar(others[0] ?? me().id, label, { small: true, isProgram: agentIds.length > 0 });
}

export const newChannel = () =>
  ask({
    title: "New channel",
    fields: [
      { name: "label", label: "Name", required: true },
      { name: "topic", label: "Topic" },
      {
        name: "isPrivate",
        label: "Private",
        type: "checkbox",
        hint: "Only its members see it. This cannot be changed later.",
      },
    ],
    submit: "Create channel",
    async onsubmit({ label, topic, isPrivate }) {
      const body = {
        label: label?.replace(/^#/, ""),
        topic,
        visibility: /** @type {"private" | "public"} */ (isPrivate ? "private" : "public"),
      };
      go(`#/chat/${(await send("POST /api/channels", { body })).id}`);
    },
  });

async function newConversation() {
  const others = (await all("GET /api/users")).filter(({ id, active }) => active && id !== me().id);
  const bots = agents().map(({ id, name }) => [id, name]);
  await ask({
    title: "New conversation",
    fields: [
      { name: "userIds", label: "People", type: "checkboxes", options: personOptions(others) },
      bots.length > 0 && {
        name: "agentIds",
        label: "Agents",
        type: "checkboxes",
        options: bots,
        hint: "An agent here answers every message.",
      },
    ],
    submit: "Start conversation",
    onsubmit: openConversation,
  });
}

/** @param {Channel} channel */
function channelLink(channel) {
  const { id, label, unreadCount, mentionCount, muted, type } = channel;
  const isUrgent = mentionCount > 0 || (type === "dm" && !muted);
  return navLink(
    `chat/${id}`,
    { kind: muted ? "muted" : unreadCount ? "unread" : "" },
    channelMark(channel),
    h("span.name", label),
    unreadCount > 0 &&
      (isUrgent || !muted) &&
      h("span.count", { class: !isUrgent && "calm" }, unreadCount, h("span.unseen", " unread")),
  );
}

export function sidebar() {
  // The order is by name, so that nothing moves when a message comes.
  const sorted = joinedChannels().sort((one, other) => one.label.localeCompare(other.label));
  const links = (isDirect) => sorted.filter(({ type }) => (type === "dm") === isDirect).map(channelLink);
  const { unreadCount } = unreadAlerts();
  return [
    navLink(
      "chat",
      { exact: true },
      icon("home"),
      h("span.name", "Home"),
      unreadCount > 0 && h("span.count", unreadCount),
    ),
    navLink("chat/search", {}, icon("search"), h("span.name", "Search")),
    navLink("chat/browse", {}, icon("browse"), h("span.name", "Browse channels")),
    loaded(channelList(), () => [
      navGroup("Channels", rights().createChannel && iconButton("add", "New channel", newChannel), links(false)),
      (isWriter() || links(true).length > 0) &&
        navGroup("Conversations", isWriter() && iconButton("add", "New conversation", newConversation), links(true)),
    ]),
  ];
}
