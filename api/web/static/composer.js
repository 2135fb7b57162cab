/** The box in which a message is written. */
import { data } from "./api.js";
import { button, form, h, sendsOnEnter, sync } from "./dom.js";
import { changes, draftIn, enqueue, keepDraft, waitingIn } from "./outbox.js";

export function composer(channelId, threadId, rootMessageId, signal) {
  const [box, label] = rootMessageId ? [rootMessageId, "Reply"] : [threadId, "Message"];
  const oninput = () => keepDraft(box, { content: text.value });
  const text = h("textarea", { ariaLabel: label, placeholder: label, rows: 2, onkeydown: sendsOnEnter, oninput });
  const [files, waiting, offers] = [
    h("input", { type: "file", multiple: true, ariaLabel: "Attach files" }),
    h("ul"),
    h(".row"),
  ];

  function draw(posted) {
    const { content, attachmentIds } = draftIn(box);
    const bring = (agentId) => async () => {
      await data("POST /api/agents/{agentId}/bindings", {
        path: { agentId },
        body: { channelId, triggerMessageId: posted.message.id },
      });
      draw();
    };
    const invites = (posted?.pendingAgentInvites ?? []).map((agent) =>
      button(`Bring ${agent.name} into this channel`, bring(agent.id)),
    );
    const dropFiles = button(`Remove the ${attachmentIds.length} attached`, () =>
      draw(keepDraft(box, { attachmentIds: [] })),
    );
    offers.replaceChildren(...invites, ...(attachmentIds.length ? [dropFiles] : []));
    if (text.value !== content) text.value = content;
    sync(waiting, waitingIn(box), ({ body }) => h("li.text.quiet", "Sending: ", body.content));
  }

  async function submit() {
    const { attachmentIds } = draftIn(box);
    for (const file of files.files) {
      const body = new FormData();
      body.append("file", file);
      attachmentIds.push((await data("POST /api/uploads", { body })).id);
    }
    files.value = "";
    if (text.value.trim() || attachmentIds.length)
      enqueue(box, threadId, { content: text.value, rootMessageId, attachmentIds });
  }

  draw();
  changes.addEventListener(box, (event) => draw(event.detail), { signal });
  return form(
    "form.composer",
    [waiting, offers, text, h(".row", files, h("button", { type: "submit" }, "Send"))],
    null,
    submit,
  );
}
