/** Buttons, which are all safe to double-click. */
import { component, h, redraw } from "../core/dom.js";
import { refreshed } from "../core/resource.js";
import { icon } from "./icon.js";
import { toast, toastError } from "./toasts.js";

const ARMING_MILLISECONDS = 600;

// The first click may have put another control under the pointer, so the second is dropped wherever it lands.
// The same goes for a key that is held down.
const isRepeat = (event) => event.detail > 1 || (event.repeat && ["Enter", " "].includes(event.key));
for (const type of ["click", "keydown"]) {
  addEventListener(
    type,
    (event) => {
      if (!isRepeat(event) || !(/** @type {Element} */ (event.target).closest("button, a"))) return;
      event.preventDefault();
      event.stopPropagation();
    },
    { capture: true },
  );
}

/**
 * @typedef {object} ButtonOptions
 * @property {string} [kind] One or more of primary, danger, plain and small.
 * @property {import("./icon.js").IconName} [icon]
 * @property {string} [name] What a screen reader says, where the label alone is not enough.
 * @property {boolean} [pressed]
 * @property {boolean} [guarded] It ignores presses for a moment after it appears, since it may not be the one that was meant.
 * @property {unknown} [key]
 */

const Button = component((/** @type {ButtonOptions & { label: any, press: () => unknown }} */ props) => {
  let isBusy = Boolean(props.guarded);
  const free = () => ((isBusy = false), redraw());
  if (isBusy) setTimeout(free, ARMING_MILLISECONDS);

  async function onclick() {
    if (isBusy) return;
    isBusy = true;
    try {
      await props.press();
    } catch (error) {
      toastError(error);
    }
    await refreshed();
    free();
  }

  // A button that is truly disabled would lose the keyboard's focus.
  return () =>
    h(
      props.label ? "button.button" : "button.icon",
      {
        type: "button",
        class: props.kind,
        title: props.name,
        "aria-label": props.name,
        "aria-pressed": props.pressed,
        "aria-disabled": isBusy || null,
        onclick,
      },
      props.icon && icon(props.icon),
      props.label,
    );
});

/**
 * It shows what goes wrong, and takes no press until the last is done and the page reflects it.
 * @param {any} label
 * @param {() => unknown} press
 * @param {ButtonOptions} options
 */
export const button = (label, press, options = {}) => Button({ label, press, ...options });

/** @param {import("./icon.js").IconName} glyph */
export const iconButton = (glyph, name, press) => button(null, press, { icon: glyph, name });

/** @param {import("./icon.js").IconName} glyph */
export const iconLink = (glyph, name, href) => h("a.icon", { href, title: name, "aria-label": name }, icon(glyph));

export async function copy(text) {
  await navigator.clipboard.writeText(text);
  toast("Copied.");
}
