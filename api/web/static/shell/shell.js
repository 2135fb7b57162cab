/** What is around every screen: the rail, the screen's sidebar, the banner and the tab's title. */
import { avatar } from "../components/avatar.js";
import { iconButton } from "../components/button.js";
import { icon } from "../components/icon.js";
import { chrome, empty, page, spinner } from "../components/page.js";
import { me } from "../core/api.js";
import { afterDraw, component, h, observeDraws, redraw } from "../core/dom.js";
import { address, go } from "../core/router.js";
import { connection, joinedChannels, noticeRole, organizationName, unreadAlerts } from "../core/workspace.js";
import { notifyOfAlerts } from "./notifications.js";
import { SCREENS, offeredScreens } from "./screens.js";
import { openSwitcher } from "./switcher.js";

const loadedScreens = new Map();
/** Where each screen was left, so that the rail leads back there. */
const lastAddresses = new Map();

const unreadMessages = () => joinedChannels().reduce((sum, one) => sum + (one.muted ? 0 : one.unreadCount), 0);

function screenName() {
  const [name = "chat"] = address.path;
  return name === "connect" ? "account" : name;
}

function load(name) {
  if (loadedScreens.has(name)) return loadedScreens.get(name);
  loadedScreens.set(name, undefined);
  SCREENS[name].load().then(
    (screen) => (loadedScreens.set(name, screen), redraw()),
    // A browser remembers a module that failed to load, so only a new page can try again.
    () => (loadedScreens.set(name, null), redraw()),
  );
}

export const Shell = component((/** @type {{}} */ _, signal) => {
  const closeMenu = () => (chrome.isMenuOpen = false);
  function onKey(event) {
    if (event.key === "Escape") closeMenu();
    else if (event.key === "k" && (event.ctrlKey || event.metaKey)) openSwitcher();
    else return;
    if (event.key === "k") event.preventDefault();
    redraw();
  }
  function setTitle() {
    const unread = Math.max(unreadMessages(), unreadAlerts().unreadCount);
    document.title = `${unread ? `(${unread}) ` : ""}${chrome.title && `${chrome.title} · `}Threadlog`;
  }
  addEventListener("keydown", onKey, { signal });
  addEventListener("hashchange", closeMenu, { signal });
  observeDraws({ after: setTitle }, signal);
  notifyOfAlerts(signal);
  if (!address.path.length) go("#/chat", { replace: true });

  return () => {
    noticeRole();
    const name = screenName();
    chrome.hasNews = unreadMessages() + unreadAlerts().unreadCount > 0;
    if (!Object.hasOwn(SCREENS, name) || !SCREENS[name].isOffered()) {
      return layout(
        null,
        page({ title: "Not available" }, empty("This screen is not open to you", "An admin can change your role.")),
      );
    }
    if (address.path[0] === name) lastAddresses.set(name, address.hash);
    const screen = load(name);
    if (screen === null && !connection.isAway) location.reload();
    return screen && connection.epoch
      ? layout(screen.sidebar?.(), screen.main())
      : layout(name !== "operations" && [], spinner());
  };
});

function railLink([name, { label, icon: glyph }]) {
  const isCurrent = name === screenName();
  const alerts = name === "chat" && unreadAlerts().unreadCount;
  const href = (!isCurrent && lastAddresses.get(name)) || `#/${name}`;
  return h(
    "a",
    { key: name, href, class: name, "aria-current": isCurrent ? "page" : null },
    name === "account" ? avatar(me().id, me().displayName) : icon(glyph),
    h("span", label),
    alerts ? h("span.count", { "aria-label": `${alerts} alerts` }, alerts) : null,
  );
}

let wasMenuOpen = false;

function layout(sidebar, main) {
  const key = `${screenName()} ${connection.epoch}`;
  const { isMenuOpen } = chrome;
  const focus = (selector) => /** @type {HTMLElement | null} */ (document.querySelector(selector))?.focus();
  if (isMenuOpen !== wasMenuOpen) afterDraw(() => focus(isMenuOpen ? ".menu [aria-current]" : "main"));
  wasMenuOpen = isMenuOpen;
  const close = () => (chrome.isMenuOpen = false);
  return h(
    ".shell",
    { class: isMenuOpen && "menu-open" },
    h("button.skip", { type: "button", onclick: () => focus("main") }, "Skip to the content"),
    h(
      ".menu",
      { onclick: (event) => event.target.closest("a") && close() },
      h("nav.rail", { "aria-label": "Screens" }, offeredScreens().map(railLink)),
      sidebar &&
        h(
          "nav.sidebar",
          { "aria-label": "Within this screen" },
          h("header", h("strong", organizationName()), iconButton("search", "Jump or search (Ctrl+K)", openSwitcher)),
          h(".scroll", { key }, sidebar),
        ),
    ),
    h(".backdrop", { onclick: close }),
    h(
      "main",
      { tabindex: -1, inert: isMenuOpen },
      connection.isAway && h("p.banner", { role: "status" }, "The server is away. Reconnecting…"),
      h(".panes", { key }, main),
    ),
  );
}
