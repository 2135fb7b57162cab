/** One session: its transcript, its requests for permission, and the box that prompts or steers it. */
import { button, iconButton, iconLink } from "../components/button.js";
import { Composer } from "../components/composer.js";
import { ask } from "../components/dialog.js";
import { unifiedView } from "../components/diff.js";
import { empty, header, loaded, page } from "../components/page.js";
import { scrolling } from "../components/scrolling.js";
import { all, send } from "../core/api.js";
import { component, h, redraw } from "../core/dom.js";
import { clockTime, duration } from "../core/format.js";
import { changeDraft, draftIn, outgoingFrom, sendDraft } from "../core/outbox.js";
import { resource } from "../core/resource.js";
import { address, here } from "../core/router.js";
import { followSession } from "./events.js";
import { folderName, listedSession, nameAfter, reloadList, stateBadge, titleOf } from "./list.js";
import { panel } from "./panel.js";
import { agentHeader, reasoningView, stepView } from "./transcript.js";

const S = "/sessions/{session_id}";

/** @typedef {Awaited<ReturnType<typeof loadDetails>>} Details */

/** @param {Schemas["InboxItem"]} item */
const isWaiting = ({ status, origin }) => status === "pending" && origin === "user";

async function loadDetails(session_id) {
  const inputs = { path: { session_id } };
  const snapshot = await send(`GET ${S}`, { ...inputs, query: { message_limit: 0, include_workspace: false } });
  const { behavior } = snapshot.metadata;
  const hasInbox = !snapshot.lineage && behavior !== "orchestrator";
  const [permissions, goal, inbox, children, orchestrators] = await Promise.all([
    send(`GET ${S}/permissions`, inputs),
    hasInbox ? send(`GET ${S}/goal`, inputs) : null,
    hasInbox ? all(`GET ${S}/inbox`, inputs) : [],
    hasInbox ? all(`GET ${S}/children`, inputs) : [],
    hasInbox && behavior !== "direct" ? all(`GET ${S}/orchestrators`, inputs) : [],
  ]);
  return { ...snapshot, id: session_id, hasInbox, permissions, goal, inbox, children, orchestrators };
}

export const Session = component((/** @type {{ id: string }} */ { id }, signal) => {
  const path = { session_id: id };
  const details = resource(() => loadDetails(id).then(noticeChange), signal);
  const steps = followSession(id, details.reload, signal);
  const scroll = scrolling(signal);
  const clock = setInterval(() => details.value?.active_run && redraw(), 1000);
  signal.addEventListener("abort", () => clearInterval(clock));

  /** @param {Details} now */
  function noticeChange(now) {
    const summary = (/** @type {Details | undefined} */ one) =>
      `${one?.active_run?.run_id} ${one?.permissions.requests.length}`;
    if (summary(now) !== summary(details.value)) reloadList();
    return now;
  }

  async function rename() {
    // The pin and the version come from the list, which may not have loaded yet.
    await reloadList();
    const shown = details.value?.metadata.title;
    await ask({
      title: "Rename the session",
      fields: [
        { name: "title", label: "Title", value: shown },
        { name: "pinned", label: "Pin it to the top", type: "checkbox", value: listedSession(id)?.summary.pinned },
      ],
      submit: "Rename",
      onsubmit: (given) =>
        send(`PUT ${S}/presentation`, {
          path,
          body: { ...given, expected_version: listedSession(id)?.summary.presentation_version ?? 0 },
        }),
    });
  }

  /**
   * A waiting prompt would start the next run at once, so each goes back to the box first.
   * @param {Details} session
   */
  async function stop({ inbox }, run_id) {
    for (const { id: item, prompt, version } of inbox.filter(isWaiting).toReversed()) {
      await send(`DELETE ${S}/inbox/{item}`, {
        path: { ...path, item: String(item) },
        body: { expected_version: version },
      }).then(
        () => changeDraft(id, { text: [prompt, draftIn(id).text].filter(Boolean).join("\n") }),
        // The run has just taken it, and must be stopped all the same.
        () => {},
      );
    }
    await send(`POST ${S}/runs/{run_id}/cancel`, { path: { ...path, run_id } });
  }

  /** @param {Details} session */
  function composer({ hasInbox, active_run, lineage }) {
    if (lineage) return h(".composer", h("p.writing.quiet", "This is a delegate. Its parent gives it its work."));
    /** @param {"steer" | "queue"} delivery */
    function submit(prompt, delivery) {
      if (hasInbox) sendDraft(id, `POST ${S}/inbox`, { path, body: { prompt, delivery } });
      else if (active_run) sendDraft(id, `POST ${S}/steering`, { path, body: { instruction: prompt } });
      else sendDraft(id, `POST ${S}/runs`, { path, body: { prompt } });
      nameAfter(id, prompt);
      scroll.toEnd();
    }
    const queue = () => draftIn(id).text.trim() && submit(draftIn(id).text, "queue");
    return Composer({
      box: id,
      label: "Prompt",
      placeholder: active_run ? "Steer, or queue" : "Say what to do",
      send: active_run ? "Steer" : "Send",
      buttons: active_run && hasInbox && button("Queue", queue),
      onsend: (prompt) => submit(prompt, active_run ? "steer" : "queue"),
    });
  }

  /** @param {Details} session */
  function progress({ active_run: run, permissions }) {
    if (!run || permissions.requests.length) return null;
    const { text, reasoning } = steps.writing;
    const hasCall = steps.value?.at(-1)?.calls?.some(({ result }) => !result);
    const doing = run.retry_at
      ? `The model failed. Trying again at ${clockTime(run.retry_at)}`
      : hasCall
        ? "Working"
        : text || reasoning
          ? "Writing"
          : "Waiting for the model";
    return h(
      "li.step",
      { key: "progress" },
      h(
        ".reply",
        text && agentHeader(),
        reasoningView(reasoning),
        text && h("p.typed", text),
        h("p.loading", `${doing}… ${duration(Date.now() - Date.parse(steps.lastAt))}`),
      ),
    );
  }

  /** @param {Schemas["InboxItem"]} item */
  function queued({ id: item, prompt, delivery, version: expected_version }, isRunning) {
    const inputs = { path: { ...path, item: String(item) } };
    return h(
      "li.step",
      { key: `item ${item}` },
      h(
        ".prompt.pending",
        h(
          "header",
          h("strong", delivery === "steer" ? "Steers the next step" : "Queued"),
          isRunning &&
            delivery === "queue" &&
            button(
              "Steer now",
              () => send(`PATCH ${S}/inbox/{item}`, { ...inputs, body: { expected_version, delivery: "steer" } }),
              { kind: "small" },
            ),
          button("Withdraw", () => send(`DELETE ${S}/inbox/{item}`, { ...inputs, body: { expected_version } }), {
            kind: "small",
          }),
        ),
        h("p.typed", prompt),
      ),
    );
  }

  /** @param {Details} session */
  function transcript(session) {
    const { active_run, lineage, permissions, inbox } = session;
    const context = {
      id,
      mayRewrite: !active_run && !lineage,
      waitingCalls: permissions.requests.map(({ call_id }) => call_id),
    };
    return loaded(steps, (found) => [
      steps.hasOlder() && h(".more", button("Show earlier steps", steps.reload)),
      !found.length &&
        !active_run &&
        empty(
          "Nothing has happened yet",
          session.hasInbox
            ? "Write a prompt below, or set a goal that the agent keeps working on."
            : "Write a prompt below.",
        ),
      h(
        "ol",
        found.map((step) => stepView(step, context)),
        progress(session),
        inbox.filter(isWaiting).map((item) => queued(item, Boolean(active_run))),
        outgoingFrom(id).map(
          ({ key, text, isSent }) =>
            !isSent &&
            h("li.step", { key }, h(".prompt.pending", h("header", h("strong", "Sending…")), h("p.typed", text))),
        ),
        permissions.requests.map((request) => requestCard(request, session)),
      ),
    ]);
  }

  /** @param {Details} session */
  function view(session) {
    const { metadata, lineage, active_run, permissions } = session;
    const listed = listedSession(id);
    const isPanelChosen = Boolean(address.query.details);
    return h(
      ".split",
      h(
        ".pane",
        header({
          title: metadata.title ?? lineage?.description ?? (listed ? titleOf(listed.summary) : "Session"),
          about: `${folderName(metadata.cwd)} · ${metadata.model}${metadata.sandbox.enabled ? " · in a sandbox" : ""}`,
          back:
            lineage && listedSession(lineage.root_session_id) ? `#/sessions/${lineage.parent_session_id}` : undefined,
          actions: [
            h("span.when-wide", stateBadge(permissions.requests.length ? "waiting" : active_run && "running")),
            active_run &&
              button("Stop", () => stop(session, active_run.run_id), {
                key: active_run.run_id,
                icon: "stop",
                guarded: true,
              }),
            !lineage && iconButton("edit", "Rename", rename),
            h("span.when-narrow", iconLink("info", "Goal, changes and settings", here({ details: "1" }))),
          ],
        }),
        h(
          ".scroll.transcript",
          { tabindex: 0, role: "region", "aria-label": "Transcript", ref: scroll.ref },
          h("div", transcript(session)),
        ),
        composer(session),
      ),
      h(
        "aside.pane.beside.panel",
        { class: !isPanelChosen && "when-wide", "aria-label": "Details" },
        h(
          "header.header",
          h(".titles", h("h2", "Details")),
          h("span.when-narrow", iconLink("close", "Close the details", here({ details: null }))),
        ),
        h(".scroll", { tabindex: 0 }, panel(session)),
      ),
    );
  }

  return () => (details.value ? view(details.value) : page({ title: "Session" }, loaded(details, view)));
});

/** @param {Schemas["PermissionRequest"]} request @param {Details} session */
function requestCard({ id, tool, resources, session_id: asker }, session) {
  const path = { session_id: session.lineage?.root_session_id ?? session.id, request: id };
  const reply = (label, given, kind = "") =>
    button(label, () => send(`POST ${S}/permissions/{request}`, { path, body: { reply: given } }), {
      kind,
      guarded: true,
    });
  const deed =
    {
      exec_command: "run a command",
      read: "read a file that holds a credential",
      write: "write a file",
      edit: "edit a file",
    }[tool] ?? `use ${tool}`;
  return h(
    "li.step",
    { key: `request ${id}` },
    h(
      ".card.asking.stack",
      h("strong", `${asker === session.id ? "The agent" : "A delegate"} asks to ${deed}`),
      resources.map(({ action, resource, display }) =>
        action === "edit" ? [h("code", resource), unifiedView(display)] : h("pre", { tabindex: 0 }, display),
      ),
      h(
        ".actions",
        reply("Allow once", "once", "primary"),
        reply("Always allow this", "always"),
        reply("Reject", "reject"),
      ),
    ),
  );
}
