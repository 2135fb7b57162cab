/** A thread's messages, or the replies to one, kept current by frames. */
import { all, client, data } from "./api.js";
import { button, h, link, save, sync, when } from "./dom.js";

const MESSAGES = "GET /api/threads/{threadId}/messages";

export function messageItem(message, actions, selector = "li") {
  const download = (file) => async () =>
    save(
      await client.download("GET /api/attachments/{attachmentId}", { path: { attachmentId: file.id } }),
      file.filename,
    );
  return h(
    selector,
    h(
      ".row",
      h("strong", message.author.displayName),
      message.agentId && h("span.badge", "agent"),
      h("small", when(message.createdAt), message.editedAt && " (edited)"),
      actions,
    ),
    message.deletedAt ? h("p.quiet", "Deleted.") : h("p.text", message.content),
    h(
      ".row",
      message.attachments.map((file) => button(`File: ${file.filename}`, download(file), ".link")),
    ),
  );
}

function approvalItem({ id, tool, arguments: given }) {
  const resolve = (resolution) => () =>
    data("POST /api/approvals/{approvalId}/resolve", { path: { approvalId: id }, body: { resolution } });
  const answers = h(".row", button("Approve", resolve("approved")), button("Reject", resolve("rejected")));
  return h(
    "li.card.asking",
    h("p", "An agent asks to use ", h("code", tool)),
    h("pre", JSON.stringify(given, null, 1)),
    answers,
  );
}

export class Conversation {
  #lists = { messages: h("ol.messages"), drafts: h("ul"), approvals: h("ul") };
  #older = button("Show older messages", () => this.#loadOlder(), ".link");
  #empty = h("p.quiet", { hidden: true }, "Nothing has been said here yet.");
  #messages = [];
  #drafts = new Map();
  #approvals = new Map();
  #place;
  #channelId;
  #rootId;
  #threadId;
  #cursor;
  #position;
  /** Frames that come while it loads. */
  #held = [];
  element = h(
    ".scroll.feed",
    { role: "log", tabIndex: 0 },
    h("", this.#older, this.#empty, Object.values(this.#lists)),
  );

  constructor(place, rootId = null) {
    [this.#place, this.#channelId, this.#rootId] = [place, place.split(":")[0], rootId];
  }

  /** Gives the position to stream from. */
  async load(threadId, signal) {
    const [path, root] = [{ threadId, messageId: this.#rootId }, []];
    const page = await client.request(MESSAGES, {
      path,
      query: { rootMessageId: this.#rootId, limit: 50 },
      signal,
      attempts: 1,
    });
    if (this.#rootId) root.push(await data("GET /api/threads/{threadId}/messages/{messageId}", { path, signal }));
    const pending = this.#rootId
      ? []
      : await all("GET /api/approvals", { query: { channelId: this.#channelId, status: "pending" }, signal });
    [this.#threadId, this.#cursor, this.#position] = [threadId, page.body.meta.nextCursor, page.position];
    this.#messages = [...root, ...page.body.data.reverse()];
    this.#approvals = new Map(pending.map((one) => [one.id, one]));
    this.#drafts.clear();
    this.#draw();
    const held = this.#held ?? [];
    this.#held = undefined;
    for (const frame of held) this.take(frame);
    return page.position;
  }

  take(frame) {
    if (this.#held) return this.#held.push(frame);
    const { event, data: about, position } = frame;
    const [known, isHere] = [this.#messages.find(({ id }) => id === about.id), about.threadId === this.#threadId];
    if (event === "message.new" && isHere && position > this.#position) {
      const root = this.#messages.find(({ id }) => id === about.rootMessageId);
      if (about.rootMessageId === this.#rootId) this.#messages.push(about);
      else if (root) root.replyCount = (root.replyCount ?? 0) + 1;
    } else if (event.startsWith("message.") && known) Object.assign(known, about);
    else if (event === "user.updated")
      for (const { author } of this.#messages) author.id === about.userId && (author.displayName = about.displayName);
    else if (this.#rootId) return;
    else if (event.startsWith("approval.") && about.channelId === this.#channelId) this.#approvals.set(about.id, about);
    else if (event === "stream.start" && isHere) this.#drafts.set(about.runId, "");
    else if (event === "stream.delta" && this.#drafts.has(about.runId))
      this.#drafts.set(about.runId, this.#drafts.get(about.runId) + about.text);
    else if (event === "stream.done" || event === "run.updated") this.#drafts.delete(about.runId);
    else return;
    this.#draw();
  }

  async #loadOlder() {
    const query = { rootMessageId: this.#rootId, cursor: this.#cursor, limit: 50 };
    const { body } = await client.request(MESSAGES, { path: { threadId: this.#threadId }, query });
    this.#cursor = body.meta.nextCursor;
    this.#messages.splice(this.#rootId ? 1 : 0, 0, ...body.data.reverse());
    this.#draw();
  }

  #draw() {
    const replies = ({ id, replyCount }) =>
      !this.#rootId &&
      h(
        "small",
        link(
          `#/chat/${this.#place}/${id}`,
          false,
          replyCount ? `${replyCount} ${replyCount > 1 ? "replies" : "reply"}` : "Reply",
        ),
      );
    this.#older.hidden = !this.#cursor;
    this.#empty.hidden = this.#messages.length > 0;
    sync(this.#lists.messages, this.#messages, (message) => messageItem(message, replies(message)));
    sync(this.#lists.drafts, [...this.#drafts.values()], (text) =>
      h("li", h("small", "An agent is writing…"), h("p.text", text)),
    );
    sync(
      this.#lists.approvals,
      [...this.#approvals.values()].filter(({ status }) => status === "pending"),
      approvalItem,
    );
  }
}
