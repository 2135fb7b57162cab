/** Forms, from a list of their fields. */
import { checkLogin } from "../core/api.js";
import { afterDraw, component, h, redraw } from "../core/dom.js";
import { explain } from "../core/errors.js";
import { matches } from "../core/format.js";
import { refreshed } from "../core/resource.js";
import { button, copy, iconButton } from "./button.js";

const FEW_OPTIONS = 8;
let lastId = 0;

/**
 * @typedef {object} FormProps
 * @property {Fields | ((values: any) => Fields)} [fields] A function makes some depend on what others hold.
 * @property {string} submit
 * @property {(values: any) => unknown} onsubmit
 * @property {() => void} [oncancel]
 * @property {boolean} [danger]
 * @property {boolean} [clears] Whether it is emptied once it has been sent.
 */

export const Form = component((/** @type {FormProps} */ props) => {
  let typed = {};
  /** @type {ReturnType<typeof explain> | undefined} */
  let fault;
  let isBusy = false;

  const present = (fields) => /** @type {Field[]} */ (fields.filter(Boolean));
  const valuesOf = (fields) => Object.fromEntries(fields.map((field) => [field.name, valueOf(field, typed)]));
  function fields() {
    const given = props.fields ?? [];
    return present(Array.isArray(given) ? given : given(valuesOf(present(given(typed)))));
  }

  async function onsubmit(event) {
    event.preventDefault();
    if (isBusy) return;
    [isBusy, fault] = [true, undefined];
    try {
      await props.onsubmit(valuesOf(fields()));
      await refreshed();
      if (props.clears) typed = {};
    } catch (error) {
      checkLogin(error);
      fault = explain(error, fields());
      afterDraw(() => event.target.querySelector("[aria-invalid]")?.focus());
    }
    isBusy = false;
    redraw();
  }

  const input = (field) =>
    Input({
      key: field.name,
      field,
      value: shownValue(field, typed),
      onchange: (value) => (typed[field.name] = value),
      fault: fault?.field === field.name ? fault?.text : undefined,
    });

  return () =>
    h(
      "form.form",
      { onsubmit },
      fields().map(input),
      fault && !fault.field && h("p.notice.bad", { role: "alert" }, fault.text),
      h(
        ".buttons",
        props.oncancel && button("Cancel", props.oncancel),
        h(
          "button.button",
          { class: props.danger ? "danger" : "primary", "aria-disabled": isBusy || null },
          props.submit,
        ),
      ),
    );
});

/** @param {Field} field */
function shownValue({ name, type, value, options }, typed) {
  const shown = typed[name] ?? value;
  if (type === "select") return (options?.find(([option]) => option === shown) ?? options?.[0])?.[0] ?? "";
  return shown ?? { checkbox: false, checkboxes: [] }[type ?? ""] ?? "";
}

/** @param {Field} field */
function valueOf(field, typed) {
  const value = shownValue(field, typed);
  if (typeof value !== "string") return value;
  const text = field.type === "password" ? value : value.trim();
  return text === "" ? null : field.type === "number" ? Number(text) : text;
}

export const Input = component(
  (/** @type {{ field: Field, value: any, onchange: (value: any) => void, fault?: string }} */ props) => {
    const id = `field-${(lastId += 1)}`;
    let filter = "";

    function control() {
      const { type, name, required, options = [], attributes } = props.field;
      const common = { id, name, required, "aria-describedby": `${id}-note`, "aria-invalid": props.fault && true };
      const text = { ...common, value: String(props.value), oninput: ({ target }) => props.onchange(target.value) };
      /** @param {(string | null | undefined)[]} pair */
      const option = ([value, label]) => h("option", { value: value ?? "" }, label ?? value);
      if (type === "select") return h("select", text, options.map(option));
      if (type === "textarea") return h("textarea", { ...text, rows: 4, ...attributes });
      if (type !== "checkbox") return h("input", { ...text, type, autocomplete: "off", ...attributes });
      return h("input", {
        ...common,
        type,
        checked: props.value,
        onchange: ({ target }) => props.onchange(target.checked),
      });
    }

    function checkboxes() {
      const { label, options = [] } = props.field;
      const toggle = (value) => () =>
        props.onchange(
          props.value.includes(value) ? props.value.filter((one) => one !== value) : [...props.value, value],
        );
      const box = ([value, text]) =>
        h(
          "label.choice",
          { key: value },
          h("input", { type: "checkbox", checked: props.value.includes(value), onchange: toggle(value) }),
          text ?? value,
        );
      const shown = options.filter(([value, text]) => props.value.includes(value) || matches(text ?? value, filter));
      return h(
        "fieldset.field",
        h("legend", label),
        options.length > FEW_OPTIONS &&
          h("input", {
            type: "search",
            placeholder: "Find…",
            "aria-label": `Find in ${label}`,
            oninput: ({ target }) => (filter = target.value),
            onkeydown: (event) => event.key === "Enter" && event.preventDefault(),
          }),
        h(
          ".choices",
          shown.length ? shown.slice(0, 100).map(/** @type {any} */ (box)) : h("p.quiet", "There are none."),
        ),
        note(),
      );
    }

    const note = () =>
      h(
        "small",
        { id: `${id}-note`, class: props.fault && "bad", role: props.fault && "alert" },
        props.fault ?? props.field.hint,
      );

    return () => {
      const { type, label } = props.field;
      if (type === "checkboxes") return checkboxes();
      if (type === "checkbox") return h(".field", h("label.choice", control(), label), note());
      return h(".field", h("label", { for: id }, label), control(), note());
    };
  },
);

/** A value to take elsewhere, such as a link or a secret. */
export const copyField = (label, value) =>
  h(
    ".copy",
    h("label.field", h("span", label), h("input", { readonly: true, value, onfocus: ({ target }) => target.select() })),
    iconButton("copy", "Copy", () => copy(value)),
  );
