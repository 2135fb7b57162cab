/** The boxes in which a message or a prompt is written. */
import { data } from "./api.js";
import { button, form, h, sendsOnEnter, sync } from "./dom.js";
import { changes, draftIn, enqueue, keepDraft, upload, waitingIn } from "./outbox.js";

/** What is typed outlasts a reload, and what is on its way shows above it. */
export function textBox(box, label, signal) {
  const oninput = () => keepDraft(box, { content: text.value });
  const text = h("textarea", { ariaLabel: label, placeholder: label, rows: 2, onkeydown: sendsOnEnter, oninput });
  const waiting = h("ul");

  function draw() {
    const { content } = draftIn(box);
    if (text.value !== content) text.value = content;
    sync(waiting, waitingIn(box), ({ draft }) => h("li.text.quiet", "Sending: ", draft.content));
    if (waiting.childElementCount) text.closest("section")?.querySelector(".feed").scrollTo(0, 0);
  }

  draw();
  changes.addEventListener(box, draw, { signal });
  return [waiting, text];
}

export function composer(channelId, threadId, rootMessageId, signal) {
  const [box, label] = rootMessageId ? [rootMessageId, "Reply"] : [threadId, "Message"];
  const files = h("input", { type: "file", multiple: true, ariaLabel: "Attach files" });
  const [offers, send] = [h(".row"), h("button", { type: "submit" }, "Send")];

  function offer(posted) {
    const { attachmentIds } = draftIn(box);
    const bring = (agentId) => async () => {
      await data("POST /api/agents/{agentId}/bindings", {
        path: { agentId },
        body: { channelId, triggerMessageId: posted.message.id },
      });
      offer();
    };
    const invites = (posted?.pendingAgentInvites ?? []).map((agent) =>
      button(`Bring ${agent.name} into this channel`, bring(agent.id)),
    );
    const dropFiles = button(`Remove the ${attachmentIds.length} attached`, () =>
      offer(keepDraft(box, { attachmentIds: [] })),
    );
    offers.replaceChildren(...invites, ...(attachmentIds.length ? [dropFiles] : []));
  }

  async function submit() {
    const { attachmentIds } = draftIn(box);
    try {
      send.textContent = "Uploading…";
      for (const file of files.files) attachmentIds.push(await upload(file));
    } finally {
      send.textContent = "Send";
    }
    files.value = "";
    keepDraft(box, { attachmentIds });
    const { content } = draftIn(box);
    if (content.trim() || attachmentIds.length)
      enqueue(box, "POST /api/threads/{threadId}/messages", { threadId }, { content, rootMessageId, attachmentIds });
  }

  offer();
  changes.addEventListener(box, (event) => offer(event.detail), { signal });
  return form("form.composer", [offers, textBox(box, label, signal), h(".row", files, send)], null, submit);
}
