/** A channel: its thread, the replies beside it, and the boxes to write in. */
import { button, iconLink } from "../components/button.js";
import { channelName } from "../components/choices.js";
import { Composer, dropTarget } from "../components/composer.js";
import { empty, header, loaded, page, spinner } from "../components/page.js";
import { all, may, send } from "../core/api.js";
import { component, h } from "../core/dom.js";
import { sendDraft } from "../core/outbox.js";
import { resource } from "../core/resource.js";
import { address, go, here, href } from "../core/router.js";
import { channelList, onFrame, rights, visit } from "../core/workspace.js";
import { offerToBind } from "./agents.js";
import { join } from "./browse.js";
import { history } from "./history.js";
import { MessageView } from "./message.js";
import { ChannelSettings } from "./settings.js";
import { channelMark } from "./sidebar.js";
import { completionIn } from "./text.js";
import { Timeline } from "./timeline.js";

const MAX_CHARACTERS = 4000;

/** @typedef {import("./message.js").Place} Place */

export const ChannelScreen = component((/** @type {{ channelId: string }} */ { channelId }, signal) => {
  const current = visit(channelId, signal);
  return () => {
    const channel = current();
    if (channel === null)
      return page(
        { title: "Channel" },
        empty("You cannot read this channel", "It is private and you are not in it, or it does not exist."),
      );
    if (!channel)
      return page(
        { title: "Channel" },
        loaded(channelList(), () => spinner()),
      );
    return address.path[2] === "settings" ? ChannelSettings({ channel }) : Conversation({ channel });
  };
});

const Conversation = component((/** @type {{ channel: Channel }} */ props, signal) => {
  const channelId = props.channel.id;
  const acts = [
    ["message", "create"],
    ["message", "update"],
    ["message", "delete"],
    ["approval", "resolve"],
  ];
  const allowed = resource(
    () => Promise.all(acts.map(([type, action]) => may(type, action, /** @type {any} */ (channelId)))),
    signal,
    { still: true },
  );
  const threads = resource(() => all("GET /api/channels/{channelId}/threads", { path: { channelId } }), signal, {
    still: true,
  });
  onFrame(
    ({ event, data }) =>
      event === "channel.updated" && data.channelId === channelId && data.thread && void threads.reload(),
    signal,
  );

  /** @param {Schemas["ThreadView"]} thread */
  function tab({ id, title }, threadId) {
    const name = id === props.channel.defaultThreadId ? "Main" : (title ?? "Untitled");
    return h(
      "a",
      { key: id, href: href(`chat/${channelId}`, { thread: id }), "aria-current": id === threadId ? "page" : null },
      name,
    );
  }

  return () => {
    const { channel } = props;
    const { thread: threadId = channel.defaultThreadId, replies, message } = address.query;
    const [mayPost, mayEdit, mayDelete, mayApprove] = acts.map(
      (_, index) => Boolean(allowed.value?.[index]) && !channel.archivedAt,
    );
    const place = { channel, mayPost, mayEdit, mayDelete, mayApprove };
    const actions = [
      !channel.viewerIsMember &&
        !channel.archivedAt &&
        button("Join", () => join(channelId), { kind: "primary small" }),
      iconLink("info", "Details and settings", `#/chat/${channelId}/settings`),
    ];
    const start = h(
      ".beginning",
      h(
        "strong",
        channel.type === "dm"
          ? `This is the start of your conversation with ${channel.label}.`
          : `This is the start of ${channelName(channel)}.`,
      ),
      h("p.quiet", channel.description ?? (mayPost && "Write below. Markdown works, and @ mentions someone.")),
    );
    return h(
      ".split",
      h(
        ".pane",
        mayPost && rights().upload ? dropTarget(threadId) : {},
        header({ title: channel.label, about: channel.topic, mark: channelMark(channel), actions }),
        threads.value &&
          threads.value.length > 1 &&
          h(
            "nav.tabs",
            { "aria-label": "Threads" },
            threads.value.map((one) => tab(one, threadId)),
          ),
        Timeline({ key: threadId, place, threadId, target: message && (replies ?? message), box: threadId, start }),
        allowed.value ? composer(place, threadId) : h(".composer", h("p.writing.quiet", " ")),
      ),
      replies && Replies({ key: replies, place, threadId, rootId: replies }),
    );
  };
});

/** @param {Place} place @param {string} [rootMessageId] */
function composer({ channel, mayPost }, threadId, rootMessageId) {
  if (!mayPost)
    return h(
      ".composer",
      h("p.writing.quiet", channel.archivedAt ? "This channel is archived." : "You can read here, but not write."),
    );
  const box = rootMessageId ?? threadId;
  const onsend = (content) =>
    sendDraft(
      box,
      "POST /api/threads/{threadId}/messages",
      { path: { threadId }, body: { content, rootMessageId } },
      (posted) => offerToBind(posted, channel),
    );
  return Composer({
    key: `box ${box}`,
    box,
    label: rootMessageId ? "Reply" : "Message",
    placeholder: rootMessageId ? "Reply" : `Message ${channelName(channel)}`,
    takesFiles: rights().upload,
    limit: MAX_CHARACTERS,
    complete: completionIn(channel),
    onsend,
  });
}

const Replies = component((/** @type {{ place: Place, threadId: string, rootId: string }} */ props, signal) => {
  const { threadId, rootId } = props;
  const { range } = history({ threadId, start: async () => rootId, isAtEnd: () => false }, signal);
  const followed = resource(() => send("GET /api/threads/activity", { query: { limit: 100 } }), signal);
  onFrame(
    ({ event, data }) => event === "message.new" && data.rootMessageId === rootId && void followed.reload(),
    signal,
  );
  const follow = (following) =>
    send("PUT /api/threads/{threadId}/messages/{messageId}/follow", {
      path: { threadId, messageId: rootId },
      body: { following },
    });
  const closed = () => here({ replies: null, message: null });

  return () => {
    const { place } = props;
    const root = range.value?.messages.find(({ id }) => id === rootId);
    const isFollowed = followed.value?.some(({ rootMessageId }) => rootMessageId === rootId);
    const start = h(".root", root && MessageView({ message: root, place, isRoot: true }));
    return h(
      "aside.pane.beside",
      {
        "aria-label": "Replies",
        onkeydown: ({ key }) => key === "Escape" && go(closed()),
        ...(place.mayPost && rights().upload ? dropTarget(rootId) : {}),
      },
      h(
        "header.header",
        h(".titles", h("h2", "Replies")),
        h(
          ".actions",
          followed.value && button(isFollowed ? "Unfollow" : "Follow", () => follow(!isFollowed), { kind: "small" }),
          iconLink("close", "Close the replies", closed()),
        ),
      ),
      Timeline({ place, threadId, rootId, target: address.query.message, box: rootId, start }),
      composer(place, threadId, rootId),
    );
  };
});
