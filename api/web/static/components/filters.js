/** A row of filters, which are kept in the address and apply as soon as they change. */
import { component, h } from "../core/dom.js";
import { timeZone } from "../core/format.js";
import { address, go, here } from "../core/router.js";
import { Input } from "./form.js";

const TYPING_MILLISECONDS = 300;

/** The dates in the address are days in the zone of whoever chose them. */
export const zoneOfDates = () => address.query.zone ?? timeZone;

const endOfSecond = (local) => new Date(new Date(local).setMilliseconds(999)).toJSON();

/** An instant, as a `datetime-local` field writes it. That leaves out seconds of zero. */
function localTime(instant) {
  const time = new Date(instant);
  const shifted = new Date(Number(time) - time.getTimezoneOffset() * 60_000).toJSON();
  return shifted?.replace(/(:00)?\.\d+Z$/, "") ?? "";
}

export const Filters = component((/** @type {{ fields: Fields }} */ props, signal) => {
  /** What has been typed and is not in the address yet. */
  let typed = {};
  let timer;
  signal.addEventListener("abort", () => clearTimeout(timer));

  function apply() {
    clearTimeout(timer);
    if (Object.keys(typed).length) go(here(typed), { replace: true });
    typed = {};
  }

  /** @param {Field} field */
  function input(field) {
    function onchange(value) {
      // A link must mean the same time wherever it is opened.
      typed[field.name] = field.type === "datetime-local" && value ? endOfSecond(value) : value;
      if (field.type === "date") typed.zone = zoneOfDates();
      clearTimeout(timer);
      if (field.type === "select") apply();
      else timer = setTimeout(apply, TYPING_MILLISECONDS);
    }
    const stored = typed[field.name] ?? address.query[field.name] ?? "";
    const value = field.type === "datetime-local" ? localTime(stored) : stored;
    const hint = field.type === "date" && zoneOfDates() !== timeZone ? `A day in ${zoneOfDates()}` : field.hint;
    // A filter from a link must show even if it is not among the options, or the rows would seem unfiltered.
    const isOffered = !field.options || field.options.some(([option]) => option === value);
    const options = isOffered ? field.options : [...(field.options ?? []), [value, "The one in the link"]];
    return Input({ key: field.name, field: { ...field, options, hint }, value, onchange });
  }

  const onkeydown = (event) => event.key === "Enter" && apply();
  const ref = (element) => element.querySelector("[autofocus]")?.focus();
  // Leaving a field applies it, so a button that is pressed next acts on what the filters show.
  return () =>
    h(
      ".filters",
      { role: "search", onfocusout: apply, onkeydown, ref },
      props.fields.map((field) => field && input(field)),
    );
});
