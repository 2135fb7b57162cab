/** A transcript's steps: prompts, replies with their tool calls, delegates' reports, and how runs ended. */
import { avatar } from "../components/avatar.js";
import { iconButton } from "../components/button.js";
import { confirm } from "../components/dialog.js";
import { unifiedView } from "../components/diff.js";
import { badge } from "../components/page.js";
import { toast } from "../components/toasts.js";
import { send } from "../core/api.js";
import { component, h } from "../core/dom.js";
import { capital, when, words } from "../core/format.js";
import { markdown } from "../core/markdown.js";
import { changeDraft, draftIn } from "../core/outbox.js";
import { go } from "../core/router.js";

const REPORT = /^(?:Subagent|Orchestrator) ([\da-f-]{36}) \((.*)\): (\w+)\.\n*([^]*)/;
const VERBS = {
  exec_command: "Run",
  read: "Read",
  write: "Write",
  edit: "Edit",
  glob: "Find",
  grep: "Search",
  subagent: "Delegate",
  thread: "Delegate",
};
const ORIGINS = { steer: "Steering", goal: "Going on with the goal", parent: "From its parent" };

/** @typedef {import("./events.js").Step} Step */
/** @typedef {{ id: string, mayRewrite: boolean, waitingCalls: string[] }} Context */

/** @param {Step} step @param {Context} context */
export const stepView = (step, context) =>
  h("li.step", { key: step.key, "data-item": step.key }, { prompt, reply, mark }[step.kind](step, context));

/** @param {Step} step */
const mark = ({ text, tone }) => h("p.notice", { class: tone }, text);

/** @param {string[]} match */
function reportView([, id, description, status, text]) {
  return h(
    ".card.stack",
    h(
      "header.actions",
      h("strong", "Report from ", h("a", { href: `#/sessions/${id}` }, description)),
      badge(capital(status), status === "completed" ? "good" : "warn"),
    ),
    markdown(text),
  );
}

/** @param {Step} step @param {Context} context */
function prompt({ text, origin, at, index }, { id, mayRewrite }) {
  const report = origin !== "prompt" && text.match(REPORT);
  if (report) return reportView(report);
  if (origin === "goal") return h("details.fold", h("summary", ORIGINS.goal), h("p.typed.quiet", text));

  async function revert() {
    const { workspace_restored, workspace_error } = await send("POST /sessions/{session_id}/revert", {
      path: { session_id: id },
      body: { message_idx: index },
    });
    if (!draftIn(id).text) changeDraft(id, { text });
    toast(
      workspace_restored
        ? "The transcript and the files were reverted."
        : `Only the transcript was reverted. ${workspace_error ?? ""}`,
    );
  }
  const warning =
    "This prompt and all that followed it leave the transcript. The files go back to how they were before it, which undoes your own later edits too. A copy of those is kept in git, as the manual’s page on undoing describes.";
  return h(
    ".prompt",
    h(
      "header",
      h("strong", ORIGINS[origin ?? ""] ?? "Prompt"),
      when(at),
      mayRewrite &&
        iconButton("revert", "Revert to before this", () =>
          confirm("Revert to before this prompt?", warning, "Revert", revert),
        ),
    ),
    markdown(text),
  );
}

export const agentHeader = (...more) =>
  h("header", avatar("agent", "", { isProgram: true, small: true }), h("strong", "Agent"), more);

export const reasoningView = (text) => text && h("details.fold", h("summary", "Reasoning"), h("p.typed.quiet", text));

/** @param {Step} step @param {Context} context */
function reply({ text, reasoning, calls = [], at, index }, context) {
  async function fork() {
    const { session_id } = await send("POST /sessions/{session_id}/fork", {
      path: { session_id: context.id },
      body: { message_idx: index },
    });
    go(`#/sessions/${session_id}`);
    toast("This is a fork. It shares its files with the first session.");
  }
  return h(
    ".reply",
    text && agentHeader(when(at), context.mayRewrite && iconButton("fork", "Fork from here", fork)),
    reasoningView(reasoning),
    text && markdown(text),
    calls.map((call) => CallView({ key: call.id, call, isWaiting: context.waitingCalls.includes(call.id) })),
  );
}

/** @param {import("./events.js").Call} call */
function outcome({ result, hasStarted }, isWaiting) {
  if (!result) return isWaiting ? badge("Needs permission", "warn") : badge(hasStarted ? "Running" : "Waiting", "busy");
  if (result.exit_code) return badge(`Failed, exit ${result.exit_code}`, "bad");
  if (result.command_status === "timed_out") return badge("Timed out", "bad");
  if (result.command_status === "cancelled") return badge("Stopped");
  if (!result.is_error) return badge("Done", "good");
  return result.content?.startsWith("A person refused") ? badge("Rejected") : badge("Failed", "bad");
}

const CallView = component((/** @type {{ call: import("./events.js").Call, isWaiting: boolean }} */ props) => {
  /** @type {boolean | undefined} */
  let isChosenOpen;

  function details() {
    const { name, given, result } = props.call;
    const report = result?.content?.match(REPORT);
    const isShown =
      name === "exec_command"
        ? !String(given.cmd).includes("\n") && String(given.cmd).length < 60
        : Boolean(result?.diff) || name === "read";
    const argument = ([key, value]) => [
      h("small", capital(words(key))),
      h("pre", { tabindex: 0 }, typeof value === "string" ? value : JSON.stringify(value, null, 2)),
    ];
    return h(
      ".stack",
      !isShown && Object.entries(given).map(argument),
      result?.diff
        ? unifiedView(result.diff)
        : report
          ? reportView(report)
          : result && h("pre.output", { tabindex: 0 }, result.content || "No output."),
    );
  }

  return () => {
    const { name, given, result } = props.call;
    const subject = given.cmd ?? given.pattern ?? given.path ?? given.description ?? given.name ?? given.status;
    const isOpen = isChosenOpen ?? Boolean(result?.diff || result?.exit_code);
    const onclick = (event) => (event.preventDefault(), (isChosenOpen = !isOpen));
    return h(
      "details.call",
      { open: isOpen },
      h(
        "summary",
        { onclick },
        h("strong", VERBS[name] ?? capital(words(name.replace(/^mcp__/, "")))),
        h("code", subject && String(subject)),
        outcome(props.call, props.isWaiting),
      ),
      isOpen && details(),
    );
  };
});
