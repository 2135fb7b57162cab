/** What agents are doing in chat: their replies as they come, and their requests for approval. */
import { all, data } from "./api.js";
import { button, h, sync } from "./dom.js";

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

/** It follows every channel, so that a reply which is under way shows when its thread is opened. */
export class Activity {
  #lists = { drafts: h("ul"), approvals: h("ul") };
  #drafts = new Map();
  #approvals = new Map();
  #threadId;
  element = h("", Object.values(this.#lists));

  async load(signal) {
    const pending = await all("GET /api/approvals", { query: { status: "pending" }, signal });
    this.#approvals = new Map(pending.map((one) => [one.id, one]));
    this.#drafts.clear();
  }

  show(threadId) {
    this.#threadId = threadId;
    const here = (map) => [...map.values()].filter((one) => one.threadId === threadId);
    sync(this.#lists.drafts, here(this.#drafts), ({ text }) =>
      h("li", h("small", "An agent is at work…"), h("p.text", text)),
    );
    sync(this.#lists.approvals, here(this.#approvals), approvalItem);
  }

  take({ event, data: about }) {
    const { runId, threadId, status } = about;
    if (event === "stream.start") this.#drafts.set(runId, { threadId, text: "" });
    else if (event === "run.updated" && ["queued", "running"].includes(status))
      this.#drafts.set(runId, this.#drafts.get(runId) ?? { threadId, text: "" });
    else if (event === "stream.delta" && this.#drafts.has(runId)) this.#drafts.get(runId).text += about.text;
    else if (event === "stream.done" && this.#drafts.has(runId)) this.#drafts.get(runId).text = "";
    else if (event === "run.updated") this.#drafts.delete(runId);
    else if (event.startsWith("approval."))
      status === "pending" ? this.#approvals.set(about.id, about) : this.#approvals.delete(about.id);
    else return;
    this.show(this.#threadId);
  }
}
