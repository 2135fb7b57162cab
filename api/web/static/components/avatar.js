import { h } from "../core/dom.js";
import { icon } from "./icon.js";

/** Initials, in a colour that follows from the id. */
export function avatar(id, name, { isProgram = false, small = false } = {}) {
  const hue = [...id].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 360, 0);
  const initials = (name.match(/(?<![\p{L}\p{N}\p{M}'’])[\p{L}\p{N}]/gu) ?? ["?"]).slice(0, small ? 1 : 2).join("");
  // The initials are drawn by the style sheet, so that they are not copied or read out with the name.
  const props = { class: small && "small", style: { "--hue": hue }, "data-initials": isProgram ? null : initials };
  return h("span.avatar", { ...props, "aria-hidden": true }, isProgram && icon("agent"));
}
