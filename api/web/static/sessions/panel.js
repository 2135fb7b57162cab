/** What stands beside a transcript: the goal, the changed files, the delegates, permissions and the cost. */
import { button } from "../components/button.js";
import { meter } from "../components/chart.js";
import { ask, confirm } from "../components/dialog.js";
import { Input } from "../components/form.js";
import { badge, facts, loaded, section } from "../components/page.js";
import { toast, toastError } from "../components/toasts.js";
import { all, send } from "../core/api.js";
import { component, h } from "../core/dom.js";
import { capital, clockTime, cost, number, words } from "../core/format.js";
import { resource } from "../core/resource.js";
import { go, href } from "../core/router.js";
import { fileLink } from "./changes.js";
import { listedSession, nameAfter } from "./list.js";

const S = "/sessions/{session_id}";
const SMALL = { kind: "small" };
const SHOWN_FILES = 6;
const TONES = {
  active: "busy",
  running: "busy",
  complete: "good",
  completed: "good",
  failed: "bad",
  blocked: "bad",
  budget_limited: "warn",
  usage_limited: "warn",
};
const STATUSES = { budget_limited: "Budget spent", usage_limited: "Provider’s quota spent" };

/** @typedef {import("./session.js").Details} Details */

const statusBadge = (status) => badge(STATUSES[status] ?? capital(words(status)), TONES[status] ?? "");

/** @param {Details} session */
export const panel = (session) => [
  session.hasInbox && goalSection(session),
  ChangedFiles({ id: session.id, version: `${session.message_page.total} ${Boolean(session.active_run)}` }),
  delegatesSection(session),
  !session.lineage && permissionsSection(session),
  aboutSection(session),
];

/** @param {Details} session */
function goalSection({ id: session_id, goal }) {
  /** @type {Field[]} */
  const fields = [
    { name: "objective", label: "Objective", type: "textarea", required: true, value: goal?.objective },
    {
      name: "token_budget",
      label: "Token budget",
      type: "number",
      value: goal?.token_budget,
      hint: "Leave it empty for no limit.",
    },
  ];
  if (!goal) {
    const set = () =>
      ask({
        title: "Set a goal",
        fields,
        submit: "Set the goal",
        onsubmit: (body) => (
          nameAfter(session_id, body.objective ?? ""),
          send(`POST ${S}/goal`, { path: { session_id }, body })
        ),
      });
    return section(
      { title: "Goal", actions: button("Set a goal", set, SMALL) },
      h("p.quiet", "With a goal, the agent keeps working without you."),
    );
  }
  const { goal_id, version: expected_version, status, tokens_used, token_budget, last_failure, retry_at } = goal;
  const path = { session_id, goal_id };
  const change = (changes) => send(`PATCH ${S}/goal/{goal_id}`, { path, body: { expected_version, ...changes } });
  const isSpent = status === "budget_limited";
  const edit = () =>
    ask({
      title: "Edit the goal",
      fields,
      submit: isSpent ? "Save and resume" : "Save",
      onsubmit: (given) => change(isSpent ? { ...given, status: "active" } : given),
    });
  const remove = () =>
    confirm("Remove the goal?", "Its run and its delegates are stopped.", "Remove", () =>
      send(`DELETE ${S}/goal/{goal_id}`, { path, body: { expected_version } }),
    );
  const isActive = status === "active";
  return section(
    { title: "Goal", actions: statusBadge(status) },
    h("p.typed", goal.objective),
    token_budget && meter("Budget used", tokens_used, token_budget),
    h("small", `${number(tokens_used)}${token_budget ? ` of ${number(token_budget)}` : ""} tokens`),
    (status === "blocked" || retry_at) &&
      last_failure &&
      h("p.notice.warn", last_failure, retry_at && ` It tries again at ${clockTime(retry_at)}.`),
    h(
      ".actions",
      status !== "complete" &&
        !isSpent &&
        button(isActive ? "Pause" : "Resume", () => change({ status: isActive ? "paused" : "active" }), SMALL),
      status !== "complete" && button(isSpent ? "Raise the budget" : "Edit", edit, SMALL),
      button("Remove", remove, { ...SMALL, name: "Remove the goal" }),
    ),
  );
}

const ChangedFiles = component((/** @type {{ id: string, version: string }} */ props, signal) => {
  const workspace = resource(() => send(`GET ${S}/workspace`, { path: { session_id: props.id } }), signal);
  let { version } = props;
  return () => {
    if (version !== props.version) workspace.reload();
    version = props.version;
    const link = href(`sessions/${props.id}/changes`);
    return section(
      {
        title: "Changes",
        actions: workspace.value?.changed_files.length
          ? h("a.button.small", { href: link }, "Review and commit")
          : null,
      },
      loaded(workspace, ({ changed_files: files, error, branch }) =>
        files.length
          ? [
              h(
                "ul.files",
                files.slice(0, SHOWN_FILES).map((file) => fileLink(props.id, file)),
              ),
              files.length > SHOWN_FILES && h("small", `and ${files.length - SHOWN_FILES} more`),
            ]
          : h("p.quiet", error ?? `Nothing has changed${branch ? ` on ${branch}` : ""}.`),
      ),
    );
  };
});

const branch = (id, name, status, stop, below = null) =>
  h(
    "li",
    { key: id },
    h(
      ".actions",
      h("a", { href: `#/sessions/${id}` }, name),
      statusBadge(status),
      status === "running" && button("Stop", stop, { ...SMALL, name: `Stop ${name}` }),
    ),
    below,
  );

/** @param {Schemas["Workstream"]} worker */
const workerBranch = ({ session_id, name, status }) =>
  branch(session_id, name, status, () => send(`POST ${S}/cancel-active-run`, { path: { session_id } }));

const Workers = component((/** @type {{ id: string }} */ { id }, signal) => {
  const query = { message_limit: 0, include_workspace: false };
  const snapshot = resource(() => send(`GET ${S}`, { path: { session_id: id }, query }), signal, { every: 3 });
  return () => h("ul.tree", snapshot.value?.threads.map(workerBranch));
});

/** @param {Details} session */
function delegatesSection({ id: session_id, children, orchestrators, threads }) {
  const inputs = (delegate_id) => ({ path: { session_id, delegate_id } });
  const branches = [
    ...children.map(({ child_session_id: id, description, status }) =>
      branch(id, description, status, () => send(`POST ${S}/children/{delegate_id}/cancel`, inputs(id))),
    ),
    ...orchestrators.map(({ orchestrator_session_id: id, description, status }) =>
      branch(
        id,
        description,
        status,
        () => send(`POST ${S}/orchestrators/{delegate_id}/cancel`, inputs(id)),
        Workers({ id }),
      ),
    ),
    ...threads.map(workerBranch),
  ];
  return branches.length > 0 && section({ title: "Delegates" }, h("ul.tree", branches));
}

/** @param {Details} session */
function permissionsSection({ id: session_id, permissions: { approval_mode, grants }, metadata }) {
  function onchange(mode) {
    const set = () => send(`PUT ${S}/permissions/mode`, { path: { session_id }, body: { mode } });
    const warning = "It can then run any command without asking, with all that the server’s user can do.";
    if (mode === "auto_approve" && !metadata.sandbox.enabled)
      confirm("Let it act without asking?", warning, "Stop asking", set);
    else set().catch(toastError);
  }
  const options = [
    ["manual", "Commands"],
    ["review_edits", "Commands and edits"],
    ["auto_approve", "Nothing"],
  ];
  /** @param {Schemas["Grant"]} grant */
  const row = ({ id, resource: allowed }) =>
    h(
      "li.actions",
      { key: id },
      h("code", allowed),
      button(
        "Revoke",
        () => send(`DELETE ${S}/permissions/grants/{grant}`, { path: { session_id, grant: id } }),
        SMALL,
      ),
    );
  return section(
    { title: "Permissions" },
    Input({
      field: { name: "mode", label: "It asks before", type: "select", options },
      value: approval_mode,
      onchange,
    }),
    grants.length > 0 && [h("h3", "Always allowed"), h("ul.tree", grants.map(row))],
  );
}

/** @param {Details} session */
function aboutSection({ id: session_id, metadata, lineage, response_timing, forks, active_run }) {
  const [path, summary] = [{ session_id }, listedSession(session_id)?.summary];
  async function changeModel() {
    const options = (await all("GET /model-configs")).map(({ config_id, name }) => [config_id, name]);
    const { model_config_id: value } = await send(`GET ${S}/config`, { path });
    const field = /** @type {Field} */ ({
      name: "model_config_id",
      label: "Model",
      type: "select",
      options,
      value,
      hint: "Its present settings apply from the next run on.",
    });
    await ask({
      title: "Change the model",
      fields: [field],
      submit: "Change",
      onsubmit: (body) => send(`PATCH ${S}/config`, { path, body }),
    });
  }
  const compact = async () =>
    (await send(`POST ${S}/compact`, { path })).status === "unchanged" && toast("There is nothing new to summarize.");
  const remove = () =>
    confirm(
      "Delete this session?",
      "Its runs are stopped, and its transcript and checkpoints go. Its files are not touched.",
      "Delete",
      () => send(`DELETE ${S}`, { path }).then(() => go("#/sessions")),
    );
  const sessionLink = (id, text) => h("p", h("a", { href: `#/sessions/${id}` }, text));
  const standing = forks.filter(({ deleted }) => !deleted);
  return section(
    { title: "About" },
    facts({
      Tokens: number(summary?.total_tokens ?? response_timing.cumulative_token_usage?.total_tokens ?? 0),
      Cost: summary && cost(summary.total_cost_micros / 1e6),
      Folder: h("code", metadata.ssh_host ? `${metadata.ssh_host}:${metadata.cwd}` : metadata.cwd),
      "Forked from": metadata.forked_from && sessionLink(metadata.forked_from.session_id, "Another session"),
      Forks:
        standing.length > 0 &&
        standing.map((fork, index) => sessionLink(fork.session_id, fork.title ?? `Fork ${index + 1}`)),
    }),
    !lineage &&
      h(
        ".actions",
        button("Change model", changeModel, SMALL),
        !active_run && button("Compact", compact, SMALL),
        button("Delete", remove, { ...SMALL, name: "Delete the session" }),
      ),
  );
}
