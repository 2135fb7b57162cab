/** The stored fields of an entry or a resource, in a form that a person can read. */
import { facts } from "../components/page.js";
import { h } from "../core/dom.js";
import { capital, exactTime, when, words } from "../core/format.js";
import { nameOf } from "../core/workspace.js";

const NAMES_SOMEONE = /(user|agent|author|investigator)Ids?$|By$|^(creator|between|owners)$/i;
const TIME = /^\d{4}-\d\d-\d\dT[\d:.]+Z$/;

export const fieldName = (name) => capital(words(NAMES_SOMEONE.test(name) ? name.replace(/Id(s?)$/, "$1") : name));

export function valueView(name, value) {
  if (value === null || value === "") return null;
  if (typeof value === "boolean") return value ? "Yes" : "No";
  if (Array.isArray(value) && value.every((one) => typeof one === "string"))
    return value.length ? value.map((one) => h("p", valueView(name, one))) : null;
  if (typeof value === "object")
    return Object.keys(value).length ? h("pre", { tabindex: 0 }, JSON.stringify(value, null, 2)) : null;
  if (TIME.test(value)) return when(value, exactTime);
  return h("span.typed", NAMES_SOMEONE.test(name) ? nameOf(value, value) : String(value));
}

/** @param {Record<string, unknown>} fields Those that are empty are left out. */
export const fieldsView = (fields) =>
  facts(Object.fromEntries(Object.entries(fields).map(([name, value]) => [fieldName(name), valueView(name, value)])));
