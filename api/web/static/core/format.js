/** Times, numbers and names, as the viewer's own locale and time zone write them. */
import { h } from "./dom.js";

export const timeZone = Intl.DateTimeFormat().resolvedOptions().timeZone;

const formatter = (options) => {
  const { format } = new Intl.DateTimeFormat(undefined, options);
  return (time) => format(new Date(time));
};
export const clockTime = formatter({ timeStyle: "short" });
export const dateTime = formatter({ dateStyle: "medium", timeStyle: "short" });
export const exactTime = formatter({ dateStyle: "medium", timeStyle: "long" });
export const date = formatter({ dateStyle: "medium" });
const timeInYear = formatter({ month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });
const longDate = formatter({ dateStyle: "full" });

export const dayOf = (time) => new Date(time).toDateString();

export function dayName(time) {
  const yesterday = new Date();
  yesterday.setDate(yesterday.getDate() - 1);
  return { [dayOf(Date.now())]: "Today", [dayOf(yesterday)]: "Yesterday" }[dayOf(time)] ?? longDate(time);
}

/** The shortest form that is not ambiguous. */
function brief(time) {
  if (dayOf(time) === dayOf(Date.now())) return clockTime(time);
  return new Date(time).getFullYear() === new Date().getFullYear() ? timeInYear(time) : date(time);
}

export function when(time, format = brief) {
  return time && h("time", { datetime: time, title: exactTime(time) }, format(time));
}

export const number = (value) => value.toLocaleString();

export const count = (value, one, many = `${one}s`) => `${number(value)} ${value === 1 ? one : many}`;

/** Prices are in a currency of the admin's choice, so this has no sign. */
export const cost = (value) =>
  value.toLocaleString(undefined, { minimumFractionDigits: 2, maximumFractionDigits: value < 1 ? 4 : 2 });

export function size(bytes) {
  if (bytes < 1000) return count(bytes, "byte");
  return bytes < 1e6 ? `${Math.round(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

export function duration(milliseconds) {
  const seconds = Math.max(Math.round(milliseconds / 1000), 0);
  return seconds < 60 ? `${seconds} s` : `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
}

/** Turns `baseUrl` or `base_url` into "base url". */
export const words = (name) =>
  name
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .replace(/[_.]/g, " ")
    .toLowerCase();

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const shortened = (text, most) =>
  [...text].length > most ? `${[...text].slice(0, most).join("").trim()}…` : text;

export const listed = (names) => new Intl.ListFormat("en").format(names);

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

/** Whether a text has each typed word, whatever the case and the accents. */
export const matches = (text, typed) =>
  folded(typed)
    .split(/\s+/)
    .every((word) => folded(text).includes(word));

/** The lines that someone has typed, without the empty ones. */
export const lines = (text) =>
  (text ?? "")
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);
