/** One resource's history: each revision as a difference, and its state at any of them or at a time. */
import { button } from "../components/button.js";
import { wordDiff } from "../components/diff.js";
import { Filters } from "../components/filters.js";
import { badge, empty, facts, listing, loaded, page, section } from "../components/page.js";
import { isOwner, send } from "../core/api.js";
import { component, h } from "../core/dom.js";
import { download } from "../core/files.js";
import { dateTime, exactTime, listed, timeZone, when } from "../core/format.js";
import { paged, resource } from "../core/resource.js";
import { address, go, here, href } from "../core/router.js";
import { erase } from "./erasure.js";
import { nounOf, sentence } from "./sentences.js";
import { fieldName, fieldsView, valueView } from "./values.js";

/** These are private too, but no person wrote them. */
const NOT_WORDS = ["clientMessageId"];

/** @typedef {{ resourceType: string, resourceId: string }} Path */
/** @typedef {Schemas["Revision"]} Revision */

/** @param {Revision[]} revisions The names of their fields that hold what a person wrote. */
const textFields = (revisions) =>
  [
    ...new Set(revisions.flatMap(({ text, withheld, erased }) => [...Object.keys(text), ...withheld, ...erased])),
  ].filter((name) => !NOT_WORDS.includes(name));

/** @param {Revision | undefined} revision */
const absence = (revision, name) =>
  revision?.erased.includes(name) ? badge("Erased") : revision?.withheld.includes(name) && badge("Withheld", "warn");

export const History = component((/** @type {Path} */ { resourceType, resourceId }, signal) => {
  const [path, { organizationId }] = [{ resourceType, resourceId }, address.query];
  const route = "GET /api/audit-log/revisions/{resourceType}/{resourceId}";
  // Reading private text is itself recorded, so nothing here is read again unasked.
  const revisions = paged(route, { path, query: { organizationId, limit: 100 } }, signal, { still: true });
  /** @type {number | undefined} */
  let dragged;

  const eraseMessage = () =>
    erase("this message", (dryRun) =>
      send("POST /api/messages/{messageId}/erase", { path: { messageId: resourceId }, query: { dryRun } }),
    ).then((isDone) => isDone && revisions.reload());

  /** @param {Revision[]} rows */
  function chosenIndex(rows) {
    const { at, time } = address.query;
    if (time) return rows.findLastIndex(({ createdAt }) => new Date(createdAt) <= new Date(time));
    return at ? rows.findLastIndex(({ position }) => position <= Number(at)) : rows.length - 1;
  }

  /** @param {Revision[]} rows */
  function slider(rows) {
    const index = Math.max(dragged ?? chosenIndex(rows), 0);
    const said =
      (dragged ?? chosenIndex(rows)) < 0
        ? "Before the first revision"
        : `Revision ${index + 1} of ${rows.length}${revisions.hasMore() ? " so far" : ""}, ${dateTime(rows[index].createdAt)}`;
    function onchange({ target }) {
      dragged = undefined;
      go(here({ at: rows[target.value].position, time: null }), { replace: true });
    }
    const oninput = ({ target }) => (dragged = Number(target.value));
    const props = { type: "range", min: 0, max: rows.length - 1, value: String(index), oninput, onchange };
    return h(
      ".field",
      h("label", { for: "revision" }, said),
      h("input", { ...props, id: "revision", "aria-valuetext": said }),
    );
  }

  /** @param {Revision[]} rows */
  function view(rows) {
    const [index, names] = [chosenIndex(rows), textFields(rows)];
    // A channel's first members join a few positions after it is made, but at the same time.
    const chosen =
      address.query.at && (resourceType === "channel" && rows[index] ? rows[index].createdAt : address.query.at);
    const at = address.query.time ?? chosen;
    const props = { path, at, names, revisions: rows.slice(0, index + 1) };
    return [
      section(
        { title: at ? "As it was" : "As it is now" },
        h(
          ".moment",
          slider(rows),
          Filters({
            fields: [{ name: "time", label: "Or at a time", type: "datetime-local", attributes: { step: 1 } }],
          }),
        ),
        h(".card.state", State({ key: `${at} ${rows.length}`, ...props })),
      ),
      section(
        { title: "Revisions" },
        h(
          "ol.rows",
          rows.map((revision, place) => revisionView(revision, names, place === index)),
        ),
      ),
      resourceType === "channel" && Members({ channelId: resourceId }),
    ];
  }

  return () => {
    const isErasable =
      resourceType === "message" &&
      isOwner() &&
      revisions.value?.length &&
      !revisions.value.some(({ action }) => action === "message.erased");
    return page(
      {
        title: `History of the ${nounOf(resourceType)}`,
        about: resourceId,
        back: href("audit", { organizationId }),
        actions: isErasable ? button("Erase", eraseMessage) : null,
      },
      listing(revisions, empty("The log has nothing about this", "Check the address."), view),
    );
  };
});

/** @param {Revision} revision @param {string[]} names */
function revisionView(revision, names, isChosen) {
  const { id, changes, text, createdAt, organizationId } = revision;
  function difference(name) {
    const change = changes.find(({ field }) => field === name);
    if (!change) return absence(revision, name) || (name in text && h("p.typed", String(text[name])));
    const [before, after] = [String(change.before ?? ""), String(change.after ?? "")];
    return absence(revision, name) || (before ? wordDiff(before, after) : h("p.typed", after));
  }
  const others = changes.filter(({ field }) => !names.includes(field));
  const changed = ({ field, before, after }) => [
    fieldName(field),
    [valueView(field, before) && [h("del", valueView(field, before)), " "], valueView(field, after)].filter(Boolean),
  ];
  const entry = href("audit", { entry: id, organizationId: organizationId === "instance" && organizationId });
  return h(
    "li.row",
    { key: id, "aria-current": isChosen || null },
    h(
      ".stack.revision",
      h(".entry", h("a", { href: entry }, when(createdAt, dateTime)), sentence(revision)),
      facts(Object.fromEntries(names.map((name) => [fieldName(name), difference(name)]))),
      others.length > 0 &&
        h(
          "details.fold",
          { open: !names.length },
          h("summary", names.length ? "Other changes" : "Changes"),
          facts(Object.fromEntries(others.map(changed).filter(([, parts]) => parts.length))),
        ),
    ),
  );
}

const State = component(
  (/** @type {{ path: Path, at?: string, names: string[], revisions: Revision[] }} */ props, signal) => {
    const query = { at: props.at, timeZone, organizationId: address.query.organizationId };
    const read = () => send("GET /api/audit-log/state/{resourceType}/{resourceId}", { path: props.path, query });
    const found = resource(read, signal, { still: true });

    /** @param {Schemas["State"]} answer */
    function view({ state, changedAt, access, withheld }) {
      if (!state) return h("p.quiet", "It did not exist then.");
      const shown = props.names.filter((name) => name in state);
      const text = (name) =>
        valueView(name, state[name]) ??
        (state.deletedAt && !state.erased
          ? badge("Deleted")
          : absence(
              props.revisions.findLast((one) => absence(one, name)),
              name,
            ));
      const rest = Object.fromEntries(Object.entries(state).filter(([name]) => !shown.includes(name)));
      const files = String(state.attachmentIds ?? "")
        .split(" ")
        .filter(Boolean);
      const fileButton = (attachmentId, index) =>
        button(
          `File ${index + 1}`,
          () => download(null, "GET /api/audit-log/attachments/{attachmentId}", { path: { attachmentId } }),
          { kind: "small", icon: "download" },
        );
      return h(
        ".stack",
        facts({
          ...Object.fromEntries(shown.map((name) => [fieldName(name), text(name)])),
          Files: files.length > 0 && !withheld && !state.erased && h(".actions", files.map(fileButton)),
          "Who could read it": access && readers(access),
          "Last changed": when(changedAt, exactTime),
        }),
        withheld &&
          h(
            "small",
            "What is withheld was written where you cannot read. An owner can read a private channel’s, and a super admin a session’s.",
          ),
        h("details.fold", { open: !shown.length }, h("summary", "Stored fields"), fieldsView(rest)),
      );
    }

    return () => loaded(found, view);
  },
);

/** @param {Schemas["PastAccess"]} access */
function readers({ readableBy, members, memberCount }) {
  if (readableBy === "organization") return "Everyone who was active in the organization";
  const names = members.filter(({ active }) => active).map(({ displayName }) => displayName ?? "an erased person");
  return listed(memberCount > members.length ? [...names, `${memberCount - members.length} more`] : names) || "No one";
}

/** Membership is kept with each person, so it is not among a channel's own revisions. */
const Members = component((/** @type {{ channelId: string }} */ { channelId }, signal) => {
  const query = { channelId, action: "channel.*", resourceType: "user" };
  const changes = paged("GET /api/audit-log", { query }, signal, { still: true });
  /** @param {Entry} entry */
  const row = (entry) =>
    h(
      "li",
      { key: entry.id },
      h(
        "a.row.entry",
        {
          href: here({ time: entry.createdAt, at: null }),
          "aria-current": entry.createdAt === address.query.time || null,
          onclick: () => document.querySelector(".state")?.scrollIntoView({ block: "center" }),
        },
        when(entry.createdAt, dateTime),
        sentence(entry),
      ),
    );
  return () =>
    section(
      { title: "Who joined and left", about: "Choose one to see who could read the channel just after it." },
      listing(changes, empty("No one has joined"), (rows) => h("ol.rows", rows.map(row))),
    );
});
