/** Channels, one live thread and its replies, all on one stream. */
import { all, client, data, keep, onStatus, refresher } from "./api.js";
import { composer } from "./composer.js";
import { Conversation, messageItem } from "./conversation.js";
import { choice, field, folded, form, h, link, sync } from "./dom.js";

const nameOf = (channel) =>
  `${channel.type === "dm" ? "@" : channel.visibility === "private" ? "(private) " : "# "}${channel.label}`;

/** A place is a channel's id, and after a colon perhaps the id of one of its further threads. */
export function chat(signal, place = client.login.me.context.channelId, rootId = undefined) {
  const [channelId, otherThreadId] = place.split(":");
  const threads = h(".row");
  const [channels, title, found] = [h("ul"), h("h1"), h("ul")];
  const [section, panel] = [h("section"), h("section")];
  const conversation = new Conversation(place);
  let threadId, unread, replies, closing;

  function showReplies() {
    closing?.abort();
    closing = new AbortController();
    replies = rootId ? new Conversation(place, rootId) : undefined;
    if (replies) {
      const [opened, until] = [replies, AbortSignal.any([signal, closing.signal])];
      const heading = h(".row", h("h1", "Replies"), link(`#/chat/${place}`, false, "Close"));
      panel.replaceChildren(heading, opened.element, composer(channelId, threadId, rootId, until));
      section.after(panel);
      refresher(() => opened.load(threadId, until), until)();
    } else panel.remove();
    if (matchMedia("(pointer: fine)").matches) (replies ? panel : section).querySelector("textarea").focus();
  }

  function move(event) {
    if (event.detail[0] !== place || !section.childElementCount) return;
    event.preventDefault();
    rootId = event.detail[1];
    showReplies();
  }

  const refreshChannels = refresher(async () => {
    if (unread && !document.hidden) {
      unread = false;
      await data("POST /api/threads/{threadId}/read", { path: { threadId }, body: {} }).catch((error) => {
        unread = true;
        throw error;
      });
    }
    const listed = await all("GET /api/channels", { signal });
    sync(
      channels,
      listed.map((one) => [one.id, nameOf(one), one.unreadCount]),
      ([id, name, count]) =>
        h(
          "li",
          link(
            `#/chat/${id}`,
            id === channelId,
            name,
            count > 0 && h("span.badge", { ariaLabel: `${count} unread` }, count),
          ),
        ),
    );
  }, signal);

  async function load() {
    const channel = await data("GET /api/channels/{channelId}", { path: { channelId }, signal, attempts: 1 });
    title.textContent = nameOf(channel);
    threadId = otherThreadId ?? channel.defaultThreadId;
    const listed = await all("GET /api/channels/{channelId}/threads", { path: { channelId }, signal });
    const tab = ({ id, title }) =>
      link(
        `#/chat/${channelId}:${id}`,
        id === threadId,
        title ?? (id === channel.defaultThreadId ? "Main" : "Untitled"),
      );
    threads.replaceChildren(...(listed.length > 1 ? listed.map(tab) : []));
    return { position: await conversation.load(threadId, signal) };
  }

  function onSnapshot() {
    if (!section.childElementCount)
      section.append(title, threads, conversation.element, composer(channelId, threadId, undefined, signal));
    showReplies();
    unread = true;
    refreshChannels();
  }

  function onFrame(frame) {
    if (frame.event === "channel.removed" && frame.data.channelId === channelId) return location.assign("#/chat");
    conversation.take(frame);
    replies?.take(frame);
    unread ||= frame.event === "message.new" && frame.data.threadId === threadId;
    if (/^(channel\.|thread\.|message\.(new|deleted))/.test(frame.event)) refreshChannels();
  }

  async function search({ q }) {
    const hits = q ? await data("GET /api/messages/search", { query: { q } }) : [];
    const open = (hit) => link(`#/chat/${hit.channelId}:${hit.threadId}/${hit.rootMessageId ?? hit.id}`, false, "Open");
    found.replaceChildren(...hits.map((hit) => messageItem({ ...hit, content: hit.snippet }, open(hit), "li.card")));
    if (q && !hits.length) found.append(h("li.quiet", "No message has those words."));
  }

  async function create(body) {
    location.assign(`#/chat/${(await data("POST /api/channels", { body })).id}`);
  }

  refreshChannels();
  keep(client.subscribeToEvents({ onSnapshot, onFrame, onStatus }, load), signal);
  document.addEventListener("visibilitychange", refreshChannels, { signal });
  addEventListener("move within chat", move, { signal });
  const visibility = choice("Who can read it", "visibility", [
    ["public", "Everyone"],
    ["private", "Only its members"],
  ]);
  const side = h(
    "aside",
    form(
      "form",
      h("input", { type: "search", name: "q", placeholder: "Search messages", ariaLabel: "Search messages" }),
      null,
      search,
    ),
    found,
    h("h2", "Channels"),
    channels,
    folded("New channel", form("form", [field("Name", "label", { required: true }), visibility], "Create", create)),
  );
  return [side, section];
}
