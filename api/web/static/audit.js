/** The revision log: filters, one resource's history, verifying and exporting. */
import { all, client, data, refresher } from "./api.js";
import { button, choice, field, form, h, save, sync, when } from "./dom.js";

const LOG = "GET /api/audit-log";
const shown = (value) => (typeof value === "string" ? value : JSON.stringify(value ?? null));
const actorOf = ({ actorName, actorType }) => actorName ?? actorType;
const described = ({ action, targetName, channelLabel }) =>
  [action, targetName && `(${targetName})`, channelLabel && `in ${channelLabel}`].filter(Boolean).join(" ");

function revisionCard({ version, action, createdAt, changes, withheld, erased }, actor) {
  const difference = ({ field: name, before, after }) =>
    h("pre", `${name}: `, before != null && [h("del", shown(before)), " "], h("ins", shown(after)));
  const missing = [
    withheld.length > 0 && `Withheld: ${withheld.join(", ")}. `,
    erased.length > 0 && `Erased: ${erased.join(", ")}.`,
  ];
  return h(
    "li.card",
    h("p", h("strong", `${version}. ${action}`), h("br"), h("small", actor, ", ", when(createdAt))),
    changes.map(difference),
    missing.some(Boolean) && h("small", missing),
  );
}

export function audit(signal) {
  const [rows, verdict, detail] = [
    h("tbody"),
    h("p", { role: "status" }),
    h("aside.wide", { hidden: true, tabIndex: -1 }),
  ];
  const [people, more] = [choice("Person", "userId", [["", "Anyone"]]), button("Show more", () => load(), ".link")];
  const [listed, seen, actions] = [new Set(), new Set(), h("datalist", { id: "actions" })];
  let filters = {};
  let cursor;
  let latest = 0;

  async function open({ resourceType, resourceId }) {
    const opener = document.activeElement;
    const close = () => {
      detail.hidden = true;
      opener.focus();
    };
    const [path, state] = [{ resourceType, resourceId }, h("pre")];
    const revisions = await data(`${LOG}/revisions/{resourceType}/{resourceId}`, {
      path,
      query: { order: "desc", limit: 100 },
    });
    const showState = async (query) => {
      const then = await data(`${LOG}/state/{resourceType}/{resourceId}`, { path, query });
      state.textContent = JSON.stringify(then.access ? { ...then.state, access: then.access } : then.state, null, 1);
    };
    detail.replaceChildren(
      h(".row", h("h1", resourceType), button("Close", close, ".link")),
      h("code.quiet", resourceId),
      form("form.row", field("At a time (UTC) or a position", "at", { placeholder: "now" }), "Show state", showState),
      state,
      h("h2", revisions.length === 100 ? "The latest 100 revisions" : "Revisions"),
      h(
        "ol",
        revisions.map((revision) => revisionCard(revision, actorOf(revision))),
      ),
    );
    detail.hidden = false;
    detail.focus();
  }

  async function load(wanted) {
    const turn = ++latest;
    const { body } = await client.request(LOG, { query: { ...(wanted ?? { ...filters, cursor }), limit: 50 }, signal });
    if (turn !== latest) return; // The answer for newer filters may have come first.
    if (wanted)
      rows.replaceChildren(...(body.data.length ? [] : [h("tr", h("td.quiet", { colSpan: 5 }, "Nothing matches."))]));
    [filters, cursor] = [wanted ?? filters, body.meta.nextCursor];
    more.hidden = !cursor;
    for (const { action } of body.data) seen.add(action);
    sync(actions, [...seen].sort(), (value) => h("option", { value }));
    for (const entry of body.data) {
      const cells = [
        entry.position,
        when(entry.createdAt),
        actorOf(entry),
        described(entry),
        button(`${entry.resourceType} …${entry.resourceId.slice(-6)}`, () => open(entry), ".link"),
      ];
      rows.append(
        h(
          entry.outcome === "denied" ? "tr.bad" : "tr",
          cells.map((cell) => h("td", cell)),
        ),
      );
    }
  }

  async function verify() {
    Object.assign(verdict, { className: "", textContent: "Verifying…" });
    const { valid, checkedCount, checkedFileCount, filesWithoutDigest, firstBreak } = await data(
      `${LOG}/verify`,
    ).finally(() => (verdict.textContent = ""));
    verdict.className = valid ? "good" : "bad";
    verdict.textContent = valid
      ? `The log is whole: all ${checkedCount.toLocaleString()} events match what was signed, and so do ${checkedFileCount.toLocaleString()} files.` +
        (filesWithoutDigest ? ` ${filesWithoutDigest.toLocaleString()} older files have no digest to check.` : "")
      : `${firstBreak.reason} Position: ${firstBreak.position ?? "unknown"}.`;
  }

  const exporting = (format) => async () =>
    save(await client.download(`${LOG}/export`, { query: { ...filters, format } }), `audit-log.${format}`);
  const saveCheckpoint = async () => save(new Response((await data(`${LOG}/checkpoint`)).note), "checkpoint.txt");

  async function start() {
    for (const { id, displayName } of await all("GET /api/users", { signal })) {
      if (!listed.has(id)) people.control.append(h("option", { value: id }, displayName));
      listed.add(id);
    }
    await load({});
  }

  refresher(start, signal)();
  const fields = [
    field("Action", "action", { placeholder: "message.edited" }),
    people,
    field("Resource type", "resourceType", { placeholder: "channel" }),
  ];
  fields[0].control.setAttribute("list", actions.id);
  fields.push(actions, field("From (UTC)", "from", { type: "date" }), field("To (UTC)", "to", { type: "date" }));
  const head = h(
    "thead",
    h(
      "tr",
      ["Position", "When", "Who", "Action", "Resource"].map((name) => h("th", name)),
    ),
  );
  const tools = h(
    ".row",
    h("h1", "Revision log"),
    button("Verify", verify),
    button("Export CSV", exporting("csv")),
    button("Export JSON lines", exporting("jsonl")),
    button("Save a checkpoint", saveCheckpoint),
  );
  return [
    h("section", tools, verdict, form("form.row", fields, "Filter", load), h(".scroll", h("table", head, rows), more)),
    detail,
  ];
}
