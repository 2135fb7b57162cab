/** Agents at work in a thread: their replies as they are written, and their requests for approval. */
import { avatar } from "../components/avatar.js";
import { button } from "../components/button.js";
import { ask, confirm } from "../components/dialog.js";
import { icon } from "../components/icon.js";
import { badge, facts } from "../components/page.js";
import { toast } from "../components/toasts.js";
import { isAdmin, me, send } from "../core/api.js";
import { component, h } from "../core/dom.js";
import { capital, dateTime, listed, words } from "../core/format.js";
import { resource } from "../core/resource.js";
import { nameOf, onFrame } from "../core/workspace.js";

/** @typedef {import("./message.js").Place} Place */

const ACTIVE = /** @type {const} */ (["queued", "running", "waiting_approval"]);
const STATES = { queued: "Waiting to start…", running: "Working…", waiting_approval: "Waiting for an approval" };

/** @param {Schemas["RunView"]} run @param {Place} place */
const mayControl = (run, { channel, mayPost }) =>
  run.askedBy === me().id || channel.viewerCanManage || (channel.type === "dm" && mayPost);

function deed(tool) {
  const [, server, name] = tool.match(/^mcp__(.+?)__(.+)/) ?? [];
  return server
    ? `use ${name} on ${server}`
    : ({ start_coding_session: "start a coding session", publish_page: "publish a page" }[tool] ??
        `use ${words(tool)}`);
}

/** @param {() => Place} place */
export function activityIn(place, threadId, signal) {
  const channelId = place().channel.id;
  /** @type {<T extends { threadId: string }>(found: T[]) => T[]} */
  const inThread = (found) => found.filter((one) => one.threadId === threadId);
  const activeRuns = async () =>
    (await Promise.all(ACTIVE.map((status) => send("GET /api/runs", { query: { channelId, status } })))).flat();
  const runs = resource(
    async () => inThread(await activeRuns()).sort((one, other) => one.createdAt.localeCompare(other.createdAt)),
    signal,
  );
  const approvals = resource(
    async () => inThread(await send("GET /api/approvals", { query: { channelId, limit: 100 } })),
    signal,
  );
  const written = new Map();

  onFrame(({ event, data }) => {
    if (event === "stream.start" && data.threadId === threadId) written.set(data.runId, "");
    else if (event === "stream.delta" && written.has(data.runId))
      written.set(data.runId, written.get(data.runId) + data.text);
    else if (event === "stream.done") written.delete(data.runId);
    else if (event === "run.updated" && data.threadId === threadId) {
      if (!(data.status in STATES)) runs.value = runs.value?.filter(({ id }) => id !== data.runId);
      runs.reload();
    } else if (event.startsWith("approval.") && data["threadId"] === threadId) approvals.reload();
  }, signal);

  /** @param {Schemas["RunView"]} run */
  function runView(run) {
    const name = nameOf(run.agentId, "An agent");
    const approval = approvals.value?.find(({ runId, status }) => runId === run.id && status === "pending");
    const cancel = () => send("POST /api/runs/{runId}/cancel", { path: { runId: run.id } });
    const stop = () =>
      run.codingSessionId
        ? confirm("Stop the coding session?", "Its changes so far are discarded.", "Stop it", cancel)
        : cancel();
    return h(
      "li.message",
      { key: run.id, "data-item": approval?.id ?? run.id },
      avatar(run.agentId, name, { isProgram: true }),
      h(
        ".body",
        h(
          "header",
          h("strong", name),
          badge(run.codingSessionId ? "Coding…" : STATES[run.status], approval ? "warn" : "busy"),
          mayControl(run, place()) && button("Stop", stop, { kind: "small plain", name: `Stop ${name}` }),
          run.codingSessionId && me().superAdmin && h("a", { href: `#/sessions/${run.codingSessionId}` }, "Watch"),
        ),
        written.get(run.id) && h("p.typed", written.get(run.id)),
        approval && approvalCard(approval, name, place()),
      ),
    );
  }

  return {
    underWay: () => [...new Map(runs.value?.map((run) => [run.id, run])).values()].map(runView),
    answered: () =>
      (approvals.value ?? []).flatMap((one) =>
        one.resolvedAt ? [{ id: one.id, at: one.resolvedAt, view: answer(one) }] : [],
      ),
  };
}

/** @param {Schemas["ApprovalView"]} approval */
function argumentsView({ arguments: given }) {
  const shown = (value) => h("p.typed", typeof value === "string" ? value : JSON.stringify(value, null, 2));
  // Two names may read alike, and whoever approves must see every argument.
  const named = Object.entries(given ?? {}).map(([name, value]) => facts({ [capital(words(name))]: shown(value) }));
  return h(".arguments", { tabindex: 0 }, named);
}

/** @param {Schemas["ApprovalView"]} approval @param {string} name @param {Place} place */
function approvalCard(approval, name, { mayApprove }) {
  const resolve = (resolution) => () =>
    send("POST /api/approvals/{approvalId}/resolve", { path: { approvalId: approval.id }, body: { resolution } });
  return h(
    ".card.asking.stack",
    { key: approval.id },
    h("strong", `${name} asks to ${deed(approval.tool)}`),
    argumentsView(approval),
    h(
      ".actions",
      mayApprove && button("Approve", resolve("approved"), { kind: "primary", guarded: true }),
      mayApprove && button("Reject", resolve("rejected"), { guarded: true }),
      h("small", `It expires on ${dateTime(approval.expiresAt)}.`),
    ),
  );
}

/** @param {Schemas["ApprovalView"]} approval */
function answer({ status, resolvedBy, agentId, tool, note }) {
  const request = `${nameOf(agentId, "an agent")}’s request to ${deed(tool)}`;
  const isAnswered = status === "approved" || status === "rejected";
  const text = isAnswered
    ? `${nameOf(resolvedBy)} ${status} ${request}`
    : `${capital(request)} ${status === "expired" ? "expired" : "was cancelled"}`;
  return h(
    "p.note",
    icon(status === "approved" ? "check" : "close"),
    h("small", note ? `${text}: ${note}` : `${text}.`),
  );
}

export const RetryButton = component((/** @type {{ runId: string, place: Place }} */ props, signal) => {
  const path = { runId: props.runId };
  const run = resource(() => send("GET /api/runs/{runId}", { path }), signal);
  const isOffered = (/** @type {Schemas["RunView"]} */ one) =>
    one.status === "failed" &&
    !one.restartedAs &&
    props.place.mayPost &&
    mayControl(one, props.place) &&
    (!one.triggerId || isAdmin());
  return () =>
    run.value &&
    isOffered(run.value) &&
    h(
      ".actions",
      button("Try again", () => send("POST /api/runs/{runId}/restart", { path }), { kind: "small" }),
    );
});

/**
 * An agent that was mentioned outside its channels does not answer, so this says so, and offers to bring it in.
 * @param {Schemas["Posted"]} posted
 * @param {Channel} channel
 */
export function offerToBind({ message, pendingAgentInvites: unbound }, channel) {
  if (!unbound.length) return;
  const title = `${listed(unbound.map(({ name }) => name))} cannot answer here`;
  const body = { channelId: channel.id, triggerMessageId: message.id };
  const bind = () =>
    Promise.all(unbound.map(({ id }) => send("POST /api/agents/{agentId}/bindings", { path: { agentId: id }, body })));
  if (!channel.viewerCanManage) return toast(`${title}. Someone who manages the channel can add agents to it.`);
  ask({
    title,
    text: "An agent answers only in the channels that it has been added to.",
    submit: "Add and answer",
    onsubmit: bind,
  });
}
