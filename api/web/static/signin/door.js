/** The frame of the screens that come before the shell. */
import { h } from "../core/dom.js";

const focusFirstEmpty = (element) => [...element.querySelectorAll("input, button")].find((one) => !one.value)?.focus();

export const door = (title, ...content) =>
  h(
    "main.door",
    { key: title, ref: focusFirstEmpty },
    h("p.brand", h("img", { src: "/console/icon.svg", alt: "" }), "Threadlog"),
    h(".card.stack", h("h1", title), content),
  );

/** @returns {Field} */
export const passwordField = (label, isNew, name = "password") => ({
  name,
  label,
  type: "password",
  required: true,
  hint: isNew ? "At least 8 characters." : undefined,
  attributes: { autocomplete: isNew ? "new-password" : "current-password", minlength: isNew ? 8 : null },
});

/** @type {Field} */
export const EMAIL = {
  name: "email",
  label: "E-mail",
  required: true,
  attributes: { inputmode: "email", autocomplete: "username", autocapitalize: "none" },
};

/** @type {Field} */
export const NAME = { name: "displayName", label: "Your name", required: true, attributes: { autocomplete: "name" } };
