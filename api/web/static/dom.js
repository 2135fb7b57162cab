/** Building the page. Text only ever becomes text nodes, so nothing that anyone wrote is HTML. */

export function h(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  for (const part of parts.flat(Infinity)) {
    if (part?.constructor === Object) Object.assign(element, part);
    else if (part || part === 0) element.append(part);
  }
  return element;
}

const drawn = new WeakMap();

/** Redraws only the items that have changed, so that focus and selection stay where they are. */
export function sync(parent, items, draw) {
  const old = new Map([...parent.children].map((child) => [drawn.get(child), child]));
  const wanted = items.map((item, index) => {
    const state = JSON.stringify(item);
    const child = old.get(state) ?? draw(item, index);
    old.delete(state);
    drawn.set(child, state);
    return child;
  });
  for (const child of [...parent.children]) {
    if (wanted.includes(child)) continue;
    if (child.contains(document.activeElement)) parent.closest("[tabindex]")?.focus({ preventScroll: true });
    child.remove();
  }
  wanted.forEach(
    (child, index) => parent.children[index] === child || parent.insertBefore(child, parent.children[index] ?? null),
  );
}

export function tell(id, text = "") {
  document.getElementById(id).textContent = text;
}

export function report(error) {
  if (error.name === "NetworkError") dispatchEvent(new Event("server away"));
  else if (error.name !== "AbortError") tell("problem", error.message);
}

/** Shows what goes wrong, and ignores a second press while the first is at work. */
function handler(act) {
  let busy = false;
  return async (event) => {
    event.preventDefault();
    if (busy) return;
    busy = true;
    tell("problem");
    await Promise.resolve(event.currentTarget).then(act).catch(report);
    busy = false;
  };
}

export const button = (label, act, kind = "") => h(`button${kind}`, { type: "button", onclick: handler(act) }, label);

export const field = (label, name, properties = {}, tag = "input") =>
  h("label", label, h(tag, { name, ...properties }));

export const choice = (label, name, options) =>
  h(
    "label",
    label,
    h(
      "select",
      { name },
      options.map(([value, text]) => h("option", { value }, text)),
    ),
  );

/** `act` is given the fields that are filled in. What was typed stays unless `act` resets it. */
export function form(selector, fields, label, act) {
  const filled = (element) => Object.fromEntries([...new FormData(element)].filter(([, value]) => value !== ""));
  return h(
    selector,
    { onsubmit: handler((element) => act(filled(element), element)) },
    fields,
    label && h("button", { type: "submit" }, label),
  );
}

export const folded = (label, ...content) => h("details", h("summary", label), content);

export const link = (href, isCurrent, ...content) => h("a", { href, ariaCurrent: isCurrent ? "page" : null }, content);

/** It shows its end, which is where `scrollTop` is 0. */
export const feed = (...content) => h(".scroll.feed", { role: "log", tabIndex: 0 }, h("", content));

/** For adding to the top of a feed. */
export function keepingPlace(element, change) {
  const { scrollTop } = element;
  change();
  element.scrollTop = scrollTop;
  element.focus({ preventScroll: true });
}

/** On a phone it folds into one line, and closes again once a link in it is followed. */
export function sidebar(label, ...content) {
  const setOpen = (open) => (toggle.ariaExpanded = String(open));
  const toggle = button(label, () => setOpen(toggle.ariaExpanded !== "true"), ".toggle");
  setOpen(false);
  return h("aside.folding", { onclick: (event) => event.target.closest("a") && setOpen(false) }, toggle, content);
}

/** Not on a touch screen, where a keyboard would cover the page. */
export function focusBox(within) {
  if (matchMedia("(pointer: fine)").matches) within.querySelector(".composer textarea")?.focus();
}

/** Enter sends, and Shift+Enter starts a new line. */
export function sendsOnEnter(event) {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  event.target.form.requestSubmit();
}

export function when(time) {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  return h("time", { dateTime: time, title: time }, isToday ? date.toLocaleTimeString() : date.toLocaleString());
}

export async function save(response, name) {
  const href = URL.createObjectURL(new Blob([await response.blob()], { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
