/** Messages and prompts on their way. Each is kept, with its key, until the server has said yes or no. */
import { client } from "./api.js";
import { randomKey } from "./client/index.js";
import { report, tell } from "./dom.js";

const stored = (name, otherwise) =>
  JSON.parse(sessionStorage.getItem(`${client.login.me.user.id} ${name}`)) ?? otherwise;
const store = (name, value) => sessionStorage.setItem(`${client.login.me.user.id} ${name}`, JSON.stringify(value));

/** What is typed in a box, and the files of a message that was refused. */
export const draftIn = (box) => stored(box, { content: "", attachmentIds: [] });
export const keepDraft = (box, changes) => store(box, { ...draftIn(box), ...changes });

export const waitingIn = (box) => stored("outbox", []).filter((entry) => entry.box === box);

/** An event by a box's name, whenever its draft or its waiting messages change. */
export const changes = new EventTarget();
let sending = false;

/** The box's draft goes with it, to come back if the server says no. */
export function enqueue(box, route, path, body) {
  store("outbox", [...stored("outbox", []), { box, route, path, body, draft: draftIn(box), key: randomKey() }]);
  keepDraft(box, { content: "", attachmentIds: [] });
  changes.dispatchEvent(new CustomEvent(box));
  flush();
}

/** For a command that is safe to repeat: through an outage, and after signing in again. */
async function settle(route, inputs, check) {
  for (let told = false; ;) {
    await check?.();
    const sent = await client.command(route, { ...inputs, attempts: 3 });
    if (sent.outcome !== "unknown" && ![401, 429, 503].includes(sent.error?.status)) {
      if (told) tell("problem");
      return sent;
    }
    // Each screen already says when the server is away.
    if (sent.error.status) report(sent.error);
    told ||= Boolean(sent.error.status);
    const seconds = sent.error.retryAfterSeconds ?? (sent.error.status ? 5 : 1);
    await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
  }
}

/** A copy that is never attached is removed by the server. */
export async function upload(file) {
  const body = new FormData();
  body.append("file", file);
  // Sending a file that has since changed fails just as an outage does.
  const changed = () => Promise.reject(new Error(`${file.name} has changed or gone. Choose it again.`));
  const sent = await settle("POST /api/uploads", { body }, () => file.slice(0, 1).arrayBuffer().catch(changed));
  if (sent.error) throw sent.error;
  return sent.body.data.id;
}

export async function flush() {
  if (sending) return;
  sending = true;
  for (let next; (next = stored("outbox", [])[0]);) {
    const { box, route, path, body, draft, key } = next;
    const sent = await settle(route, { path, body, headers: { "Idempotency-Key": key } });
    if (sent.error) report(sent.error);
    store("outbox", stored("outbox", []).slice(1));
    if (sent.error) {
      const { content, attachmentIds } = draftIn(box);
      keepDraft(box, {
        content: [draft.content, content].filter(Boolean).join("\n"),
        attachmentIds: [...draft.attachmentIds, ...attachmentIds],
      });
    }
    changes.dispatchEvent(new CustomEvent(box, { detail: sent.body?.data }));
  }
  sending = false;
}
