/** The revision log: its filters, its entries and one entry's details. */
import { button, copy, iconButton, iconLink } from "../components/button.js";
import { channelName, channelOptions, personOptions } from "../components/choices.js";
import { Filters, zoneOfDates } from "../components/filters.js";
import { badge, empty, facts, listing, loaded, page, section } from "../components/page.js";
import { all, me, send } from "../core/api.js";
import { component, h } from "../core/dom.js";
import { dateTime, exactTime, timeZone, when } from "../core/format.js";
import { paged, resource } from "../core/resource.js";
import { address, go, here, href } from "../core/router.js";
import { exportLog } from "./downloads.js";
import { actorOf, channelOf, nounOf, sentence } from "./sentences.js";
import { fieldsView } from "./values.js";

const FILTERS = "organizationId userId action channelId resourceType resourceId outcome from to".split(" ");
const RARE = ["outcome", "resourceId", "resourceType", "organizationId"];
const WITHOUT_HISTORY = ["audit", "denial"];
const ACTIONS = [
  ["", "Anything"],
  ["message.*", "Messages"],
  ["message.posted", "Messages posted"],
  ["message.edited", "Messages edited"],
  ["message.deleted", "Messages deleted"],
  ["attachment.*", "Files"],
  ["channel.*", "Channels and their members"],
  ["user.*", "People and roles"],
  ["invitation.*", "Invitations"],
  ["session.*", "Signing in and out"],
  ["agent.*", "Agents"],
  ["run.*", "Agents’ runs"],
  ["approval.*", "Approvals"],
  ["trigger.*", "Triggers"],
  ["policy.*", "Policy"],
  ["secret.*", "Secrets"],
  ["webhook.*", "Webhooks"],
  ["audit.*", "Exports and private reads"],
  ["legal_hold.*", "Legal holds"],
  ["erasure.*", "Erasures"],
  ["retention.*", "Retention"],
];

const given = (names) =>
  Object.fromEntries(
    names.flatMap((name) => (address.query[name]?.trim() ? [[name, address.query[name].trim()]] : [])),
  );

const filters = () => ({ ...given(FILTERS), timeZone: zoneOfDates() });

export const historyLink = ({ resourceType, resourceId }, at = 0) =>
  href(`audit/history/${resourceType}/${resourceId}`, { organizationId: address.query.organizationId, at });

export const Log = component((/** @type {{}} */ _, signal) => {
  const channels = resource(channelOptions, signal, { still: true });
  const everyone = resource(() => all("GET /api/users"), signal, { still: true });

  let hasUsedRare = false;

  /** @returns {Fields} */
  function fields() {
    const { q, action } = address.query;
    const isListed = !action || ACTIONS.some(([value]) => value === action);
    /** @type {(name: string, label: string, options: Field["options"]) => Field} */
    const select = (name, label, options) => ({ name, label, type: "select", options });
    return [
      { name: "q", label: "Words in a message", attributes: { type: "search" } },
      select("userId", q ? "By" : "By or to", [["", "Anyone"], ...personOptions(everyone.value ?? [])]),
      select("channelId", "Channel", [["", "Anywhere"], ...(channels.value ?? [])]),
      { name: "from", label: "From", type: "date" },
      { name: "to", label: "To", type: "date" },
      !q && select("action", "Action", isListed ? ACTIONS : [...ACTIONS, [action]]),
      !q &&
        select("outcome", "Outcome", [
          ["", "Any"],
          ["success", "Done"],
          ["denied", "Refused"],
        ]),
      !q && { name: "resourceId", label: "Resource’s id" },
      !q && { name: "resourceType", label: "Resource’s type" },
      !q &&
        me().superAdmin &&
        select("organizationId", "Log of", [
          ["", "The organization"],
          ["instance", "The server’s accounts"],
        ]),
    ];
  }

  return () => {
    const { q, entry } = address.query;
    const [common, rare] = [false, true].map((isRare) =>
      fields().filter((one) => one && RARE.includes(one.name) === isRare),
    );
    const key = JSON.stringify([filters(), q]);
    const isFiltered = Object.keys(given([...FILTERS, "q"])).length > 0;
    const actions = [
      isFiltered && h("a.button", { href: "#/audit" }, "Clear"),
      !q && button("Export", () => exportLog(filters()), { icon: "download" }),
    ];
    return h(
      ".split",
      page(
        { title: "Revision log", about: `Times are in ${timeZone.replaceAll("_", " ")}`, actions },
        h(
          ".stack",
          Filters({ fields: common }),
          !q &&
            h(
              "details.fold",
              { open: (hasUsedRare ||= RARE.some((name) => address.query[name])) },
              h("summary", "More filters"),
              Filters({ fields: rare }),
            ),
        ),
        q?.trim() ? Messages({ key }) : Entries({ key }),
      ),
      entry && Details({ key: entry, entryId: entry }),
    );
  };
});

const Entries = component((/** @type {{}} */ _, signal) => {
  const entries = paged("GET /api/audit-log", { query: filters() }, signal, { still: true });
  /** @param {Entry} entry */
  const row = (entry) =>
    h(
      "li",
      { key: entry.id },
      h(
        "a.row.entry",
        { href: here({ entry: entry.id }), "aria-current": entry.id === address.query.entry || null },
        when(entry.createdAt, dateTime),
        sentence(entry),
        entry.outcome === "denied" && badge("Refused", "bad"),
      ),
    );
  return () =>
    listing(entries, empty("No entry matches", "Widen the dates, or clear a filter."), (rows) =>
      h("ol.rows", rows.map(row)),
    );
});

/** The log's index has no text, so words are looked for in the messages that the viewer can read. */
const Messages = component((/** @type {{}} */ _, signal) => {
  const query = {
    ...given(["channelId", "from", "to"]),
    q: address.query.q ?? "",
    senderId: address.query.userId,
    timeZone: zoneOfDates(),
  };
  const hits = paged("GET /api/messages/search", { query }, signal, { every: 10 });
  /** @param {Schemas["FoundMessage"]} hit */
  const row = ({ id, createdAt, author, channelLabel, snippet }) =>
    h(
      "li",
      { key: id },
      h(
        "a.row.entry",
        { href: historyLink({ resourceType: "message", resourceId: id }) },
        when(createdAt, dateTime),
        h("span", h("strong", author.displayName), ` in ${channelName({ label: channelLabel })}: ${snippet}`),
      ),
    );
  return () =>
    h(
      ".stack",
      h(
        "p.quiet",
        "This searches the present text of the messages that you can read. A legal hold searches earlier, deleted and private text too.",
      ),
      listing(hits, empty("No message has those words", "Try fewer."), (rows) => h("ol.rows", rows.map(row))),
    );
});

const Details = component((/** @type {{ entryId: string }} */ { entryId }, signal) => {
  const query = given(["organizationId"]);
  const found = resource(() => send("GET /api/audit-log/{entryId}", { path: { entryId }, query }), signal, {
    still: true,
  });
  const closed = () => here({ entry: null });
  const narrowed = (text, filter) => h("a", { href: href("audit", { ...query, ...filter }) }, text);

  const history = (link, type) => h("a.button.small", { href: link }, `History of the ${nounOf(type)}`);

  /** @param {Entry} entry */
  function view(entry) {
    const { action, actorId, actorType, channelId, targetId, targetName, resourceType, resourceId, metadata } = entry;
    const isPerson = actorId && actorType === "user";
    return [
      section(
        { title: "What happened" },
        h("p", sentence(entry)),
        h(
          ".actions",
          !WITHOUT_HISTORY.includes(resourceType) && history(historyLink(entry, entry.position), resourceType),
          channelId &&
            resourceType !== "channel" &&
            history(href(`audit/history/channel/${channelId}`, { time: entry.createdAt }), "channel"),
        ),
        facts({
          When: when(entry.createdAt, exactTime),
          Action: narrowed(action, { action }),
          By: isPerson ? narrowed(actorOf(entry), { userId: actorId }) : actorOf(entry),
          [metadata.originalAt ? "Author" : "Concerns"]:
            targetId && narrowed(targetName ?? "An erased person", { userId: targetId }),
          Channel: channelId && narrowed(channelOf(entry), { channelId }),
          "Channel’s id": !entry.channelLabel && channelId,
          Resource: narrowed(resourceId, { resourceType, resourceId }),
          Address: entry.ipAddress,
          Client: entry.userAgent,
          Position: entry.position,
          "Caused by": entry.causedByPosition && `The entry at position ${entry.causedByPosition}`,
          Request: entry.requestId,
        }),
      ),
      Object.keys(metadata).length > 0 && section({ title: "Details" }, fieldsView(metadata)),
    ];
  }

  return () =>
    h(
      "aside.pane.beside",
      { "aria-label": "Entry", onkeydown: ({ key }) => key === "Escape" && go(closed()) },
      h(
        "header.header",
        h(".titles", h("h2", "Entry")),
        h(
          ".actions",
          iconButton("link", "Copy a link", () => copy(location.href)),
          iconLink("close", "Close the entry", closed()),
        ),
      ),
      h(".scroll", { tabindex: 0, ref: (element) => element.focus() }, loaded(found, view)),
    );
});
