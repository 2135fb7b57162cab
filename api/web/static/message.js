/** One message, and changing one's own. */
import { client, data } from "./api.js";
import { button, form, h, save, sendsOnEnter, when } from "./dom.js";

const MESSAGE = "/api/threads/{threadId}/messages/{messageId}";
const LINK = /(https?:\/\/(?:[^\s<>"()]|\([^\s<>"()]*\))*(?:[^\s<>"().,;:!?']|\([^\s<>"()]*\)))/;

/** By a message's id, so that what is typed outlasts a redraw. */
const editors = new Map();

const withLinks = (text) =>
  text
    .split(LINK)
    .map((part, odd) => (odd % 2 ? h("a", { href: part, target: "_blank", rel: "noreferrer" }, part) : part));

/** `slot` shows the text, or the editor in its place. */
function ownActions({ id, threadId, content }, slot) {
  const path = { threadId, messageId: id };
  function edit() {
    if (editors.has(id)) return;
    const box = h("textarea", { value: content, ariaLabel: "Edited message", onkeydown: sendsOnEnter });
    const close = () => {
      editors.delete(id);
      editor.remove();
    };
    const fields = [box, h(".row", h("button", { type: "submit" }, "Save"), button("Cancel", close))];
    const editor = form("form", fields, null, async () => {
      await data(`PATCH ${MESSAGE}`, { path, body: { content: box.value } });
      close();
    });
    editors.set(id, editor);
    slot.prepend(editor);
    box.focus();
  }
  if (editors.has(id)) {
    const { activeElement } = document;
    if (editors.get(id).contains(activeElement)) queueMicrotask(() => activeElement.focus());
    slot.prepend(editors.get(id));
  }
  const remove = () => confirm("Delete this message?") && data(`DELETE ${MESSAGE}`, { path });
  return [button("Edit", edit, ".link.own"), button("Delete", remove, ".link.own")];
}

export function messageItem(message, actions, { isHit = false } = {}) {
  const download = (file) => async () =>
    save(
      await client.download("GET /api/attachments/{attachmentId}", { path: { attachmentId: file.id } }),
      file.filename,
    );
  const text = h("", message.deletedAt ? h("p.quiet", "Deleted.") : h("p.text", withLinks(message.content)));
  const isOwn = message.userId === client.login.me.user.id && !message.deletedAt && !isHit;
  return h(
    isHit ? "li.card" : "li",
    h(
      ".row",
      h("strong", message.author.displayName),
      message.agentId && h("span.badge", "agent"),
      message.hookId && h("span.badge", "hook"),
      h("small", when(message.createdAt), message.editedAt && " (edited)"),
      actions,
      isOwn && ownActions(message, text),
    ),
    text,
    h(
      ".row",
      message.attachments.map((file) => button(`File: ${file.filename}`, download(file), ".link")),
    ),
  );
}
