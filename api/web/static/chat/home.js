/** Home: one's alerts, and the conversations that one follows. */
import { avatar } from "../components/avatar.js";
import { button } from "../components/button.js";
import { channelName } from "../components/choices.js";
import { badge, empty, listing, page, section } from "../components/page.js";
import { toastError } from "../components/toasts.js";
import { isAdmin, login, send } from "../core/api.js";
import { component, h } from "../core/dom.js";
import { count, when } from "../core/format.js";
import { paged, resource } from "../core/resource.js";
import { href } from "../core/router.js";
import { onFrame, people, unreadAlerts } from "../core/workspace.js";
import { notificationsButton } from "../shell/notifications.js";
import { alertLink, alertSentence } from "./links.js";
import { excerpt } from "./text.js";

const SHOWN = { query: { limit: 15 } };

export const Home = component((/** @type {{}} */ _, signal) => {
  const alerts = paged("GET /api/alerts", SHOWN, signal);
  const followed = paged("GET /api/threads/activity", SHOWN, signal);
  onFrame(({ event, data }) => {
    const isRemoval = ["message.deleted", "channel.removed", "user.erased"].includes(event);
    if (isRemoval || event.startsWith("alert.") || event === "approval.resolved") alerts.reload();
    const isReply = event === "message.new" && data.rootMessageId;
    if (isRemoval || isReply || event.startsWith("thread.") || event === "message.updated") followed.reload();
  }, signal);

  const readAll = () => send("POST /api/alerts/read", { body: { all: true } });
  const general = login().context.channelId;

  return () =>
    page(
      { title: "Home", actions: notificationsButton() },
      people().length === 1 &&
        h(
          ".card.stack",
          h("h2", "Welcome to Threadlog"),
          h("p", "You are the only one here so far."),
          h(
            ".actions",
            isAdmin() && h("a.button.primary", { href: "#/admin/invitations" }, "Invite your team"),
            isAdmin() && h("a.button", { href: "#/admin/agents" }, "Add an agent"),
            h("a.button", { href: `#/chat/${general}` }, "Write a first message"),
          ),
        ),
      section(
        {
          title: "Alerts",
          actions: unreadAlerts().unreadCount > 0 && button("Mark all as read", readAll, { kind: "small" }),
        },
        listing(alerts, empty("No alerts", "Mentions, direct messages and replies to you will be here."), (items) =>
          h(
            "ul.rows",
            items.map((alert) => Alert({ key: alert.id, alert })),
          ),
        ),
      ),
      section(
        { title: "Conversations that you follow" },
        listing(followed, empty("None yet", "Reply to a message, and its conversation will be here."), (items) =>
          h("ul.rows", items.map(conversation)),
        ),
      ),
    );
});

const Alert = component((/** @type {{ alert: Schemas["AlertView"] }} */ props, signal) => {
  const { id, threadId, messageId } = props.alert;
  const path = { threadId, messageId: messageId ?? "" };
  const message =
    messageId &&
    resource(() => send("GET /api/threads/{threadId}/messages/{messageId}", { path }), signal, { still: true });
  onFrame(
    ({ event, data }) =>
      message && /^message\.(updated|deleted)/.test(event) && data["id"] === messageId && void message.reload(),
    signal,
  );
  const onclick = () => props.alert.readAt ?? send("POST /api/alerts/read", { body: { ids: [id] } }).catch(toastError);

  return () => {
    const { alert } = props;
    const actor = alert.actorUserId ?? alert.actorAgentId ?? alert.actorHookId ?? "";
    return h(
      "li",
      h(
        "a.row",
        { href: alertLink(alert), class: !alert.readAt && "unread", onclick },
        avatar(actor, alert.actorDisplayName, { isProgram: !alert.actorUserId }),
        h(
          ".titled",
          h("strong", alertSentence(alert)),
          message && h("p.excerpt", message.value ? excerpt(message.value) : " "),
        ),
        h(".aside", when(alert.createdAt), !alert.readAt && badge("New", "busy")),
      ),
    );
  };
});

/** @param {Schemas["FollowedConversation"]} one */
function conversation({
  rootMessage: root,
  channelId,
  threadId,
  channelLabel,
  replyCount,
  unreadReplyCount,
  lastReplyAt,
}) {
  return h(
    "li",
    { key: root.id },
    h(
      "a.row",
      {
        href: href(`chat/${channelId}`, { thread: threadId, replies: root.id }),
        class: unreadReplyCount > 0 && "unread",
      },
      avatar(root.author.id, root.author.displayName, { isProgram: !root.userId }),
      h(
        ".titled",
        h("strong", `${root.author.displayName} in ${channelName({ label: channelLabel })}`),
        h("p.excerpt", excerpt(root)),
      ),
      h(
        ".aside",
        when(lastReplyAt),
        unreadReplyCount ? badge(`${unreadReplyCount} new`, "busy") : count(replyCount, "reply", "replies"),
      ),
    ),
  );
}
