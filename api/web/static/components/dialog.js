/** Dialogs: a form, a question before what cannot be undone, or something to read. */
import { h, redraw } from "../core/dom.js";
import { refreshed } from "../core/resource.js";
import { button, iconButton } from "./button.js";
import { Form, copyField } from "./form.js";

let open = [];
let lastKey = 0;

/**
 * Resolves with what `close` is given, or with nothing if the dialog is dismissed.
 * @param {string} title
 * @param {(close: (result?: any) => void) => any} content
 * @returns {Promise<any>}
 */
export function dialog(title, content, kind = "") {
  return new Promise((resolve) => {
    const one = {
      key: (lastKey += 1),
      title,
      content,
      kind,
      close,
      hash: location.hash,
      element: /** @type {any} */ (undefined),
    };
    function close(result) {
      // Closing the element gives the focus back to whatever had it before.
      one.element?.close();
      open = open.filter((other) => other !== one);
      redraw();
      resolve(result);
    }
    open.push(one);
    redraw();
  });
}

/**
 * A form in a dialog. It stays open with the error if `onsubmit` fails, and otherwise resolves with its result.
 * It closes only once the page reflects the change, so that the next action does not build on old values.
 * @param {{ title: string, text?: any } & import("./form.js").FormProps} props
 * @returns {Promise<any>}
 */
export async function ask({ title, text, onsubmit, ...form }) {
  let result;
  await dialog(title, (close) => {
    async function submit(values) {
      result = (await onsubmit(values)) ?? true;
      await refreshed();
      close();
    }
    return [text && h("p", text), Form({ ...form, oncancel: () => close(), onsubmit: submit })];
  });
  return result;
}

/** Asks before something that cannot be undone. The focus starts on Cancel. */
export const confirm = (title, text, submit, onsubmit) => ask({ title, text, submit, onsubmit, danger: true });

/** @param {Record<string, string | null>} values */
export const showOnce = (title, text, values) =>
  dialog(title, (close) => [
    h("p", text),
    Object.entries(values).map(([label, value]) => value && copyField(label, value)),
    h(".buttons", button("Done", close, { kind: "primary" })),
  ]);

export const hasDialog = () => open.length > 0;

export const dialogs = () =>
  open.map((one) =>
    h(
      "dialog",
      {
        key: one.key,
        class: one.kind,
        "aria-label": one.title,
        onclose: () => one.close(),
        ref(element) {
          (one.element = element).showModal();
          element.querySelector(".dialog-body :is(input, select, textarea, button)")?.focus();
        },
      },
      h("header", h("h2", one.title), iconButton("close", "Close", one.close)),
      h(".dialog-body", { tabindex: -1 }, one.content(one.close)),
    ),
  );

// The event comes a moment after the change, so a dialog may already belong to the new address.
addEventListener("hashchange", () => open.forEach((one) => one.hash === location.hash || one.close()));
