/** Brief notices in a corner of the page. */
import { checkLogin } from "../core/api.js";
import { h, redraw } from "../core/dom.js";
import { explain } from "../core/errors.js";
import { icon } from "./icon.js";

const SECONDS = 6;
let shown = [];

/** Returns the function that takes it away. */
export function toast(text, { isError = false, stays = false } = {}) {
  const one = { text, isError, dismiss };
  function dismiss() {
    shown = shown.filter((other) => other !== one);
    redraw();
  }
  shown = [...shown.filter((other) => other.text !== text), one].slice(-3);
  if (!stays) setTimeout(dismiss, SECONDS * (isError ? 2000 : 1000));
  redraw();
  return dismiss;
}

export function toastError(error) {
  checkLogin(error);
  if (error.name !== "AbortError") toast(explain(error).text, { isError: true });
}

export const toasts = () =>
  h(
    ".toasts",
    { role: "status" },
    shown.map(({ text, isError, dismiss }) =>
      h(
        ".toast",
        { key: text, class: isError && "bad", role: isError ? "alert" : null },
        h("span", text),
        h("button.icon", { type: "button", "aria-label": "Dismiss", onclick: dismiss }, icon("close")),
      ),
    ),
  );
