/** The quick switcher: a few letters lead to a channel, a person, a screen or a search. */
import { openConversation } from "../chat/links.js";
import { avatar } from "../components/avatar.js";
import { dialog, hasDialog } from "../components/dialog.js";
import { icon } from "../components/icon.js";
import { toastError } from "../components/toasts.js";
import { all, isWriter, me } from "../core/api.js";
import { afterDraw, component, h } from "../core/dom.js";
import { matches } from "../core/format.js";
import { resource } from "../core/resource.js";
import { go, href } from "../core/router.js";
import { agents, joinedChannels, people, refreshDirectory } from "../core/workspace.js";
import { offeredScreens } from "./screens.js";

const SHOWN = 9;

export function openSwitcher() {
  refreshDirectory();
  if (!hasDialog()) dialog("Jump or search", (close) => Switcher({ close }), "switcher");
}

const Switcher = component((/** @type {{ close: () => void }} */ props, signal) => {
  const others = resource(() => all("GET /api/channels"), signal, { still: true });
  let [typed, chosen] = ["", 0];

  function places() {
    const joined = joinedChannels().sort((one, other) => other.unreadCount - one.unreadCount);
    const channels = [...joined, ...(others.value ?? []).filter((one) => !one.viewerIsMember)];
    const hasDirect = (id) =>
      joined.some(
        ({ userIds, agentIds }) => userIds.length + agentIds.length === 2 && [...userIds, ...agentIds].includes(id),
      );
    const found = [
      ...channels.map((one) => ({
        key: one.id,
        name: one.label,
        kind:
          one.unreadCount && one.viewerIsMember
            ? `${one.unreadCount} unread`
            : one.type === "dm"
              ? "Conversation"
              : "Channel",
        mark: icon(one.type === "dm" ? "chat" : one.visibility === "private" ? "lock" : "channel"),
        open: () => go(`#/chat/${one.id}`),
      })),
      ...(isWriter() ? [...people().map((one) => ({ ...one, name: one.displayName })), ...agents()] : [])
        .filter(({ id }) => id !== me().id && !hasDirect(id))
        .map((one) => ({
          key: one.id,
          name: one.name,
          kind: "role" in one ? `@${one.handle}` : "Agent",
          mark: avatar(one.id, one.name, { small: true, isProgram: !("role" in one) }),
          open: () => openConversation("role" in one ? { userIds: [one.id] } : { agentIds: [one.id] }),
        })),
      ...offeredScreens().map(([key, one]) => ({
        key,
        name: one.label,
        kind: "Screen",
        mark: icon(one.icon),
        open: () => go(`#/${key}`),
      })),
    ].filter(({ name, kind }) => matches(`${name} ${kind.startsWith("@") ? kind : ""}`, typed.replace(/^#/, "")));
    const search = {
      key: "search",
      name: `Search for “${typed}”`,
      kind: "Messages",
      mark: icon("search"),
      open: () => go(href("chat/search", { q: typed })),
    };
    return [...found.slice(0, SHOWN), ...(typed ? [search] : [])];
  }

  function open(place) {
    props.close();
    Promise.resolve(place.open()).catch(toastError);
  }

  function onkeydown(event) {
    const found = places();
    const step = { ArrowDown: 1, ArrowUp: found.length - 1 }[event.key];
    if (step !== undefined) chosen = (chosen + step) % found.length;
    else if (event.key === "Enter" && !event.isComposing) open(found[chosen] ?? found[0]);
    else return;
    event.preventDefault();
    afterDraw(() => document.getElementById(`place-${chosen}`)?.scrollIntoView({ block: "nearest" }));
  }

  const option = (place, index) =>
    h(
      "li",
      {
        key: place.key,
        id: `place-${index}`,
        role: "option",
        "aria-selected": index === chosen,
        onclick: () => open(place),
      },
      place.mark,
      h("span", place.name),
      h("small", place.kind),
    );

  return () =>
    h(
      ".stack",
      h("input", {
        role: "combobox",
        placeholder: "A channel, a person, or words to search for",
        "aria-label": "Jump or search",
        "aria-expanded": true,
        "aria-controls": "places",
        "aria-activedescendant": `place-${chosen}`,
        oninput: ({ target }) => ([typed, chosen] = [target.value.trim(), 0]),
        onkeydown,
      }),
      h("ul.options", { id: "places", role: "listbox", "aria-label": "Places" }, places().map(option)),
    );
});
