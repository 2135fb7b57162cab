/** Searching messages. A hit leads to its place in its channel. */
import { avatar } from "../components/avatar.js";
import { channelName, channelOptions, personOptions } from "../components/choices.js";
import { Filters } from "../components/filters.js";
import { empty, listing, page } from "../components/page.js";
import { component, h } from "../core/dom.js";
import { count, timeZone, when } from "../core/format.js";
import { paged, resource } from "../core/resource.js";
import { address } from "../core/router.js";
import { onFrame, people, refreshDirectory } from "../core/workspace.js";
import { messageLink } from "./links.js";
import { highlighted, plain } from "./text.js";

export const Search = component((/** @type {{}} */ _, signal) => {
  refreshDirectory();
  const channels = resource(channelOptions, signal);
  return () =>
    page(
      { title: "Search" },
      Filters({
        fields: [
          { name: "q", label: "Words", attributes: { type: "search", autofocus: true } },
          {
            name: "channelId",
            label: "Channel",
            type: "select",
            options: [["", "Anywhere"], ...(channels.value ?? [])],
          },
          { name: "senderId", label: "From", type: "select", options: [["", "Anyone"], ...personOptions(people())] },
        ],
      }),
      address.query.q?.trim()
        ? Hits({ key: JSON.stringify(address.query) })
        : empty("Search all that you can read", "Type a word, or the start of one."),
    );
});

const Hits = component((/** @type {{}} */ _, signal) => {
  const { q = "", channelId, senderId } = address.query;
  const hits = paged("GET /api/messages/search", { query: { q, channelId, senderId, timeZone, limit: 25 } }, signal, {
    still: true,
  });

  onFrame((frame) => {
    const { event, data } = frame;
    /** @param {Schemas["FoundMessage"]} hit */
    const isOutdated = (hit) =>
      (event === "channel.removed" && hit.channelId === data.channelId) ||
      ((event === "message.deleted" || event === "message.updated") && hit.id === data.id) ||
      (event === "user.erased" && hit.userId === data.userId);
    if (!hits.isLoading && !hits.value?.some(isOutdated)) return;
    hits.value = hits.value?.filter((hit) => !isOutdated(hit));
    if (/deleted|updated|removed|erased/.test(event)) hits.reload();
  }, signal);

  /** @param {Schemas["FoundMessage"]} hit */
  const row = (hit) =>
    h(
      "li",
      { key: hit.id },
      h(
        "a.row",
        { href: messageLink(hit) },
        avatar(hit.author.id, hit.author.displayName, { isProgram: !hit.userId }),
        h(
          ".titled",
          h(
            "strong",
            `${hit.author.displayName} ${hit.rootMessageId ? "replied " : ""}in ${channelName({ label: hit.channelLabel })}`,
          ),
          h("p", highlighted(plain(hit.snippet), q)),
        ),
        h(".aside", when(hit.createdAt)),
      ),
    );

  return () =>
    listing(hits, empty("Nothing was found", "Every word must be in the message, so try fewer."), (found) => [
      h("p.quiet", { role: "status" }, `${count(found.length, "message")}${hits.hasMore() ? " so far" : ""}`),
      h("ul.rows", found.map(row)),
    ]);
});
