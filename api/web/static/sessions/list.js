/** The list of sessions, which the sidebar keeps current for every part of this screen. */
import { button, iconButton } from "../components/button.js";
import { icon } from "../components/icon.js";
import { badge, empty, loaded, navGroup, navLink, page, table, titled } from "../components/page.js";
import { all, send } from "../core/api.js";
import { component, h } from "../core/dom.js";
import { cost, number, shortened, when } from "../core/format.js";
import { resource } from "../core/resource.js";
import { newSession } from "./start.js";

const POLL_SECONDS = 3;
const IN_SIDEBAR = 40;

/** @typedef {Schemas["SessionEntry"] & { id: string, state: "waiting" | "running" | "idle" }} Listed */

/** @type {import("../core/resource.js").Resource<Listed[]> | undefined} */
let sessions;

/** No stream carries the list, so it is polled. A session is waiting if it or one of its delegates needs permission. */
async function load() {
  const entries = await all("GET /sessions");
  const activeRoots = new Set(
    entries
      .filter(({ active }) => active)
      .map(({ lineage, summary }) => lineage?.root_session_id ?? summary.session_id),
  );
  /** @returns {Promise<Listed>} */
  async function withState(/** @type {Schemas["SessionEntry"]} */ entry) {
    const id = entry.summary.session_id;
    if (!activeRoots.has(id)) return { ...entry, id, state: "idle" };
    const { requests } = await send("GET /sessions/{session_id}/permissions", { path: { session_id: id } });
    return { ...entry, id, state: requests.length ? "waiting" : "running" };
  }
  // The order is by creation, so that a row does not move while its session works.
  const newestFirst = (one, other) =>
    other.summary.pinned - one.summary.pinned || other.summary.created_at.localeCompare(one.summary.created_at);
  return Promise.all(
    entries
      .filter(({ lineage }) => !lineage)
      .sort(newestFirst)
      .map(withState),
  );
}

export const listedSession = (id) => sessions?.value?.find((one) => one.id === id);
export const reloadList = () => sessions?.reload();

export const folderName = (path) => path.split("/").findLast(Boolean) ?? path;

/** @param {Schemas["SessionSummary"]} summary */
export const titleOf = ({ title, last_user_prompt, cwd }) =>
  title ?? last_user_prompt?.split("\n")[0] ?? `New session in ${folderName(cwd)}`;

/** A session with no title is listed by its latest prompt, so its first one becomes its title. */
export function nameAfter(session_id, prompt) {
  const summary = listedSession(session_id)?.summary;
  if (summary?.title || summary?.last_user_prompt) return;
  const body = {
    title: shortened(prompt.trim().split("\n")[0], 60),
    pinned: summary?.pinned ?? false,
    expected_version: summary?.presentation_version ?? 0,
  };
  // It is only a convenience, so a failure needs no word.
  send("PUT /sessions/{session_id}/presentation", { path: { session_id }, body }).catch(() => {});
}

export const stateBadge = (state) =>
  ({ waiting: badge("Needs you", "warn"), running: badge("Running", "busy") })[state];

export const SessionList = component((/** @type {{}} */ _, signal) => {
  const list = (sessions = resource(load, signal, { every: POLL_SECONDS }));
  /** @param {Listed} one */
  const link = ({ id, summary, state }) =>
    navLink(`sessions/${id}`, {}, h("span.name", titleOf(summary)), stateBadge(state));
  const shown = (/** @type {Listed[]} */ rows) =>
    rows.filter(({ state }, index) => index < IN_SIDEBAR || state !== "idle");
  return () =>
    h(
      "div",
      navLink("sessions", { exact: true }, icon("sessions"), h("span.name", "All sessions")),
      navLink("sessions/projects", {}, icon("folder"), h("span.name", "Projects")),
      navLink("sessions/models", {}, icon("agent"), h("span.name", "Models")),
      navLink("sessions/servers", {}, icon("link"), h("span.name", "MCP servers")),
      navGroup(
        "Sessions",
        iconButton("add", "New session", newSession),
        loaded(list, (rows) => shown(rows).map(link)),
      ),
    );
});

export const overview = () =>
  page(
    {
      title: "Sessions",
      about: "A coding agent’s work in one folder",
      actions: button("New session", newSession, { kind: "primary" }),
    },
    loaded(sessions, (rows) =>
      rows.length
        ? table(rows, {
            Session: ({ id, summary }) =>
              titled(
                h("a.excerpt", { href: `#/sessions/${id}` }, titleOf(summary)),
                `${folderName(summary.cwd)} · ${summary.model}`,
              ),
            Status: ({ state }) => stateBadge(state) ?? badge("Idle"),
            Tokens: ({ summary }) => number(summary.total_tokens),
            Cost: ({ summary }) => cost(summary.total_cost_micros / 1e6),
            Updated: ({ summary }) => when(summary.updated_at),
          })
        : empty("No sessions yet", "Press New session. It asks for a model and a folder, if you have none yet."),
    ),
  );
