/** The parts that every screen is made of. */
import { h } from "../core/dom.js";
import { explain } from "../core/errors.js";
import { address } from "../core/router.js";
import { button, iconLink } from "./button.js";
import { icon } from "./icon.js";

/** What the screen tells the shell around it. */
export const chrome = { title: "", isMenuOpen: false, hasNews: false };

/** @typedef {{ title: string, about?: any, back?: string, actions?: any, mark?: any }} Heading */

/** @param {Heading} heading */
export function header({ title, about, back, actions, mark }) {
  chrome.title = title;
  const menu = {
    type: "button",
    class: chrome.hasNews && "dotted",
    "aria-label": "Menu",
    onclick: () => (chrome.isMenuOpen = true),
  };
  return h(
    "header.header",
    back ? iconLink("back", "Back", back) : h("button.icon.opens-menu", menu, icon("menu")),
    h(".titles", h("h1", mark, h("span", title)), about && h("p", about)),
    h(".actions", actions),
  );
}

/** @param {Heading} heading */
export const page = (heading, ...content) =>
  h(
    ".pane",
    header(heading),
    h(".scroll", { tabindex: 0, role: "region", "aria-label": heading.title }, h(".content", content)),
  );

/** @param {{ title: string, about?: any, actions?: any }} heading */
export const section = ({ title, about, actions }, ...content) =>
  h(
    "section.section",
    h("header", h("div", h("h2", title), about && h("p.quiet", about)), h(".actions", actions)),
    content,
  );

export const empty = (title, text = "", action = null) => h(".empty", h("strong", title), text && h("p", text), action);

export const spinner = (text = "Loading…") =>
  h("p.loading", { role: "status" }, text, h("span.late", "It is slower than usual."));

/** @param {"good" | "bad" | "warn" | "busy" | ""} tone */
export const badge = (text, tone = "") => h("span.badge", { class: tone }, text);

/**
 * Shows a resource's value, or that it is loading, or why it could not be.
 * @template T
 * @param {Omit<import("../core/resource.js").Resource<T>, "change"> | undefined} resource
 * @param {(value: T) => any} view
 */
export function loaded(resource, view) {
  const { value, error } = resource ?? {};
  // The banner already says when the server is away.
  const fault = error?.status && h("p.notice.bad", { role: "alert" }, explain(error).text);
  return [fault, value === undefined ? !fault && spinner() : view(value)];
}

/**
 * @template T
 * @param {import("../core/resource.js").Resource<T[]> & { hasMore?: () => boolean, more?: () => Promise<void> }} list
 * @param {any} ifEmpty
 * @param {(items: T[]) => any} view
 */
export const listing = (list, ifEmpty, view) =>
  loaded(list, (items) => [
    items.length ? view(items) : ifEmpty,
    list.more && list.hasMore?.() && h(".more", button("Show more", list.more)),
  ]);

/**
 * On a phone each row becomes a card. A column with no heading holds the row's buttons.
 * @template T
 * @param {T[]} rows
 * @param {Record<string, (row: T) => any>} columns
 * @param {(row: T) => unknown} keyOf
 */
export function table(rows, columns, keyOf = (row) => /** @type {any} */ (row).id) {
  const heading = (name) => h("th", { scope: "col" }, name || h("span.unseen", "Actions"));
  const cell =
    (row) =>
    ([name, view]) =>
      h("td", { "data-label": name }, name ? view(row) : h(".actions", view(row)));
  return h(
    "table.table",
    h("thead", h("tr", Object.keys(columns).map(heading))),
    h(
      "tbody",
      rows.map((row) => h("tr", { key: keyOf(row) }, Object.entries(columns).map(cell(row)))),
    ),
  );
}

/** @param {Record<string, any>} values Those that are empty are left out. */
export const facts = (values) =>
  h(
    "dl.facts",
    Object.entries(values).map(([name, value]) => (value || value === 0) && h("div", h("dt", name), h("dd", value))),
  );

export const titled = (title, detail) => h(".titled", h("strong", title), detail && h("small", detail));

/** A link in a sidebar, which is marked while the address is at or under it. */
export function navLink(path, { exact = false, kind = "" }, ...content) {
  const current = address.path.join("/");
  const isCurrent = current === path || (!exact && current.startsWith(`${path}/`));
  return h(
    "a.nav-link",
    { key: path, href: `#/${path}`, class: kind, "aria-current": isCurrent ? "page" : null },
    content,
  );
}

export const navGroup = (title, action, ...links) => h(".nav-group", h("header", h("h2", title), action), links);

export const notFound = () =>
  page({ title: "Not found" }, empty("There is nothing at this address", "Choose a screen from the menu."));
