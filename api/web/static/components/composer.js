/** The box in which a message or a prompt is written. */
import { component, h } from "../core/dom.js";
import { size } from "../core/format.js";
import { changeDraft, draftIn } from "../core/outbox.js";
import { iconButton } from "./button.js";
import { hasDialog } from "./dialog.js";
import { icon } from "./icon.js";
import { toast } from "./toasts.js";

const [MAX_FILES, MAX_BYTES] = [10, 25 * 2 ** 20];
const MENTION = /(?<![\p{L}\p{N}])@([\p{L}\p{N}._-]*)$/u;

const hasKeyboard = () => !matchMedia("(pointer: coarse)").matches;

/** A touch screen has no Shift+Enter, so there Enter starts a new line and only the button sends. */
export const isSendKey = (event) => event.key === "Enter" && !event.shiftKey && !event.isComposing && hasKeyboard();

/** A text area that grows with its text, which the style sheet measures from a copy. */
export const growing = (props) =>
  h(".growing", { "data-text": `${props.value} ` }, h("textarea", { rows: 1, ...props }));

async function attach(box, files) {
  for (const file of [...files]) {
    const refuse = (why) => void toast(`${file.name} was not attached. ${why}`, { isError: true });
    if (file.size > MAX_BYTES) refuse("A file may have 25 MiB at most.");
    else if (draftIn(box).files.length >= MAX_FILES) refuse(`A message may have ${MAX_FILES} files at most.`);
    else {
      // A copy in memory is still there if the file is changed or moved before it is sent.
      const bytes = await file.arrayBuffer().catch(() => refuse("It could not be read."));
      if (bytes)
        changeDraft(box, { files: [...draftIn(box).files, new File([bytes], file.name, { type: file.type })] });
    }
  }
}

/** The handlers that let an element take dropped files into a box's draft. */
export const dropTarget = (box) => ({ ondrop: (event) => attach(box, event.dataTransfer.files) });

// A browser would otherwise leave the page to show the file.
for (const type of /** @type {const} */ (["dragover", "drop"])) {
  addEventListener(type, (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault());
}

/**
 * @typedef {object} ComposerProps
 * @property {string} box The name under which the draft is kept.
 * @property {string} label
 * @property {string} placeholder
 * @property {(text: string) => void} onsend
 * @property {string} [send] The send button's label, if it is to have one.
 * @property {any} [buttons]
 * @property {boolean} [takesFiles]
 * @property {number} [limit]
 * @property {(typed: string) => { handle: string, view: any }[]} [complete] The mentions that begin as typed.
 */

export const Composer = component((/** @type {ComposerProps} */ props) => {
  /** @type {HTMLTextAreaElement} */
  let area;
  let [offers, chosen] = [/** @type {{ handle: string, view: any }[]} */ ([]), 0];
  /** @type {string | undefined} What has been typed of a mention. */
  let mention;
  const listId = `mentions-${props.label}`;
  const excess = () => [...draftIn(props.box).text].length - (props.limit ?? Infinity);

  function send() {
    const { text, files } = draftIn(props.box);
    if ((text.trim() || files.length) && excess() <= 0) props.onsend(text.replace(/^\s*\n|\s+$/g, ""));
    mention = undefined;
    area.focus();
  }

  function findOffers() {
    offers = (mention !== undefined && props.complete?.(mention)) || [];
    chosen = chosen < offers.length ? chosen : 0;
  }

  function oninput() {
    changeDraft(props.box, { text: area.value });
    [mention, chosen] = [area.value.slice(0, area.selectionStart).match(MENTION)?.[1], 0];
    findOffers();
  }

  function accept({ handle }) {
    const start = area.value.lastIndexOf("@", area.selectionStart - 1);
    area.setRangeText(`@${handle} `, start, area.selectionStart, "end");
    oninput();
  }

  function onkeydown(event) {
    const step = { ArrowDown: 1, ArrowUp: offers.length - 1 }[event.key];
    if (event.isComposing) return;
    if (offers.length && step !== undefined) chosen = (chosen + step) % offers.length;
    else if (offers.length && ["Enter", "Tab"].includes(event.key)) accept(offers[chosen]);
    else if (offers.length && event.key === "Escape") [mention, offers] = [undefined, []];
    else if (isSendKey(event)) send();
    else return;
    event.preventDefault();
    event.stopPropagation();
  }

  function onpaste(event) {
    const { files, types } = event.clipboardData;
    // Cells from a spreadsheet come as text and as a picture, and it is the text that is meant.
    if (!props.takesFiles || !files.length || (types.includes("text/html") && types.includes("text/plain"))) return;
    event.preventDefault();
    attach(props.box, files);
  }

  function ref(element) {
    area = element;
    // On a touch screen, a keyboard would cover the page.
    if (hasKeyboard() && !hasDialog()) area.focus();
  }

  const offer = (one, index) =>
    h(
      "li",
      {
        key: one.handle,
        id: `${listId}-${index}`,
        role: "option",
        "aria-selected": index === chosen,
        onmousedown: (event) => (event.preventDefault(), accept(one)),
      },
      one.view,
    );

  const chip = (file) =>
    h(
      "li.chip",
      icon("file"),
      h("span", file.name),
      h("small", size(file.size)),
      iconButton("close", `Remove ${file.name}`, () =>
        changeDraft(props.box, { files: draftIn(props.box).files.filter((other) => other !== file) }),
      ),
    );

  function chooser() {
    const onchange = ({ target }) => attach(props.box, target.files).then(() => (target.value = ""));
    const input = h("input.unseen", { type: "file", multiple: true, "aria-label": "Attach files", onchange });
    return h("label.icon", { title: "Attach files" }, icon("attach"), input);
  }

  return () => {
    const { text, files } = draftIn(props.box);
    // Someone who has just joined may come into the directory after their name was typed.
    findOffers();
    const sending = { type: "button", "aria-label": props.send ?? "Send", onclick: send };
    return h(
      ".composer",
      offers.length > 0 &&
        h("ul.options.floating", { id: listId, role: "listbox", "aria-label": "Mentions" }, offers.map(offer)),
      files.length > 0 && h("ul.chips", files.map(chip)),
      h(
        ".writing",
        props.takesFiles && chooser(),
        growing({
          value: text,
          placeholder: props.placeholder,
          "aria-label": props.label,
          "aria-activedescendant": offers.length ? `${listId}-${chosen}` : null,
          "aria-controls": offers.length ? listId : null,
          onblur: () => (mention = undefined),
          ...{ ref, oninput, onkeydown, onpaste },
        }),
        props.buttons,
        props.send ? h("button.button.primary", sending, props.send) : h("button.icon.primary", sending, icon("send")),
      ),
      excess() > 0 &&
        h(
          "small.bad",
          { role: "alert" },
          `This is ${excess()} characters too long. Shorten it, or attach it as a file.`,
        ),
    );
  };
});
