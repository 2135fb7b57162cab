/** One message, and what can be done with it. */
import { avatar } from "../components/avatar.js";
import { button, copy, iconButton, iconLink } from "../components/button.js";
import { growing, isSendKey } from "../components/composer.js";
import { confirm } from "../components/dialog.js";
import { badge } from "../components/page.js";
import { toastError } from "../components/toasts.js";
import { client, isAdmin, isAuditor, me } from "../core/api.js";
import { afterDraw, component, h, redraw } from "../core/dom.js";
import { clockTime, count, when } from "../core/format.js";
import { markdown } from "../core/markdown.js";
import { here } from "../core/router.js";
import { attachmentsView } from "./attachments.js";
import { RetryButton } from "./agents.js";
import { messageLink } from "./links.js";
import { pickReaction, reactionsView } from "./reactions.js";
import { withMentions } from "./text.js";

const MESSAGE = "/api/threads/{threadId}/messages/{messageId}";

/**
 * A channel, with what the viewer may do in it.
 * @typedef {{ channel: Channel, mayPost: boolean, mayEdit: boolean, mayDelete: boolean, mayApprove: boolean }} Place
 * @typedef {{ message: Schemas["ListedMessage"], place: Place, continues?: boolean, isTarget?: boolean, isRoot?: boolean }} MessageProps
 */

export const MessageView = component((/** @type {MessageProps} */ props) => {
  const path = { threadId: props.message.threadId, messageId: props.message.id };
  let [isPointedAt, hasFocus] = [false, false];
  /** @type {string | undefined} */
  let edited;
  /** @type {HTMLElement} */
  let element;

  function stopEditing() {
    edited = undefined;
    afterDraw(() => element.focus());
    redraw();
  }

  async function save() {
    if (edited !== props.message.content)
      await client.request(`PATCH ${MESSAGE}`, { path, body: { content: edited ?? "" } });
    stopEditing();
  }

  function editor() {
    function onkeydown(event) {
      if (event.key === "Escape") stopEditing();
      else if (isSendKey(event)) save().catch(toastError);
      else return;
      event.preventDefault();
      event.stopPropagation();
    }
    const oninput = ({ target }) => (edited = target.value);
    return h(
      ".stack",
      h(
        ".writing",
        growing({ value: edited, "aria-label": "Edited message", ref: (area) => area.focus(), oninput, onkeydown }),
      ),
      h(".actions", button("Save", save, { kind: "small primary" }), button("Cancel", stopEditing, { kind: "small" })),
    );
  }

  const remove = () =>
    confirm("Delete this message?", "It goes for everyone. The revision log keeps its text.", "Delete", () =>
      client.request(`DELETE ${MESSAGE}`, { path }),
    );

  function tools() {
    const { message, place, isRoot } = props;
    const [stands, isMine] = [!message.deletedAt, message.userId === me().id];
    return h(
      ".tools",
      stands && place.mayPost && iconButton("react", "React", () => pickReaction(message)),
      stands &&
        place.mayPost &&
        !message.rootMessageId &&
        !isRoot &&
        iconLink("reply", "Reply", here({ replies: message.id, message: null })),
      iconButton("link", "Copy a link", () => copy(`${location.origin}/${messageLink(message)}`)),
      stands && isMine && place.mayEdit && iconButton("edit", "Edit", () => (edited = message.content)),
      stands && place.mayDelete && (isMine || isAdmin()) && iconButton("delete", "Delete", remove),
      isAuditor() && iconLink("history", "Its history", `#/audit/history/message/${message.id}`),
    );
  }

  const watching = {
    ref: (node) => (element = node),
    onpointerenter: ({ pointerType }) => (isPointedAt = pointerType === "mouse"),
    onpointerleave: () => (isPointedAt = false),
    onfocusin: () => (hasFocus = true),
    // The focus goes back to the button that opened a dialog, so that button must stay.
    onfocusout: ({ relatedTarget }) =>
      (hasFocus = element.contains(relatedTarget) || Boolean(relatedTarget?.closest("dialog"))),
  };

  return () => {
    const { message, place, continues, isTarget, isRoot } = props;
    const { author, content, createdAt, deletedAt, editedAt, replyCount, userId, agentId } = message;
    const time = h(
      "a.time",
      { href: messageLink(message), tabindex: -1 },
      when(createdAt, isRoot || message.rootMessageId ? undefined : clockTime),
    );
    const replies =
      replyCount > 0 &&
      !isRoot &&
      h("a.replies", { href: here({ replies: message.id, message: null }) }, count(replyCount, "reply", "replies"));
    return h(
      "article.message",
      { tabindex: -1, class: [continues && "continues", isTarget && "target"], ...watching },
      !continues && avatar(author.id, author.displayName, { isProgram: !userId }),
      h(
        ".body",
        h(
          "header",
          { class: continues && "unseen" },
          h("strong", author.displayName),
          !userId && badge(agentId ? "Agent" : "Hook"),
          time,
        ),
        deletedAt
          ? h("p.quiet", "This message was deleted.")
          : [
              edited === undefined ? content && markdown(content, withMentions) : editor(),
              editedAt && edited === undefined && h("small", "Edited"),
              attachmentsView(message.attachments),
              reactionsView(message, place.mayPost),
              message.runId && content.startsWith("I could not answer") && RetryButton({ runId: message.runId, place }),
            ],
        replies,
      ),
      (isPointedAt || hasFocus) && edited === undefined && tools(),
    );
  };
});

/** @param {import("../core/outbox.js").Outgoing} outgoing */
export const outgoingView = ({ key, text, files, isSent }) =>
  h(
    "li.message.outgoing",
    { key },
    avatar(me().id, me().displayName),
    h(
      ".body",
      h("header", h("strong", me().displayName), !isSent && h("small", "Sending…")),
      h("p.typed", text),
      files.map(({ name }) => h("small", name)),
    ),
  );
