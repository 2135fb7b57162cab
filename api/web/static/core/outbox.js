/** Drafts, and the messages and prompts that are on their way. Each is sent once, even through an outage or a reload. */
import { isPassing, randomKey } from "../client/index.js";
import { toast, toastError } from "../components/toasts.js";
import { checkLogin, client, me, sleep } from "./api.js";
import { redraw } from "./dom.js";

/**
 * @typedef {{ text: string, files: File[] }} Draft
 * @typedef {{ route: Route, path: object, body: object }} Post
 * @typedef {Draft & Post & { box: string, key: string, fileIds: string[], isSent?: boolean, onSent?: Function }} Outgoing
 */

/** A sent message stays a moment, so that it does not vanish before its frame arrives. */
const LINGER_SECONDS = 2;

/** @type {Map<string, Draft>} */
const drafts = new Map();
/** @type {Outgoing[]} */
let outgoing = [];
let isSending = false;

const storageKey = (name) => `${me().id} ${name}`;
const unsent = () => outgoing.filter((one) => !one.isSent);

/** @returns {Draft} */
export function draftIn(box) {
  const draft = drafts.get(box) ?? { text: sessionStorage.getItem(storageKey(box)) ?? "", files: [] };
  drafts.set(box, draft);
  return draft;
}

/** @param {Partial<Draft>} changes */
export function changeDraft(box, changes) {
  sessionStorage.setItem(storageKey(box), Object.assign(draftIn(box), changes).text);
  redraw();
}

export const outgoingFrom = (box) => outgoing.filter((one) => one.box === box);

/**
 * Takes a box's draft as it is now, and sends it. It comes back if the server refuses it.
 * @template {Route} R
 * @param {string} box
 * @param {R} route
 * @param {Arguments<R>[0]} inputs
 * @param {(answer: Data<R>) => void} [onSent]
 */
export function sendDraft(box, route, inputs, onSent) {
  const { path, body } = /** @type {any} */ (inputs);
  outgoing.push({ ...draftIn(box), box, route, path, body, key: randomKey(), fileIds: [], onSent });
  changeDraft(box, { text: "", files: [] });
  store();
  flush();
}

/** Sends what this tab had not sent before it was reloaded. */
export function resumeSending() {
  for (const { missingFiles, ...one } of JSON.parse(sessionStorage.getItem(storageKey("outbox")) ?? "[]")) {
    if (missingFiles) {
      giveBack({ ...one, files: [] });
      toast("A message was not sent, since its files were lost when the page closed. Attach them again.");
    } else outgoing.push({ ...one, files: [] });
  }
  store();
  flush();
}

function store() {
  const kept = unsent().map(({ files, ...one }) => ({ ...one, missingFiles: files.length > one.fileIds.length }));
  sessionStorage.setItem(storageKey("outbox"), JSON.stringify(kept));
  redraw();
}

function giveBack({ box, text, files }) {
  const draft = draftIn(box);
  changeDraft(box, { text: [text, draft.text].filter(Boolean).join("\n"), files: [...files, ...draft.files] });
}

async function flush() {
  if (isSending) return;
  isSending = true;
  for (let next; (next = unsent()[0]); store()) {
    const one = next;
    const drop = () => ((outgoing = outgoing.filter((other) => other !== one)), redraw());
    try {
      const answer = await deliver(one);
      one.isSent = true;
      one.onSent?.(answer?.data ?? answer);
      sleep(LINGER_SECONDS).then(drop);
    } catch (error) {
      drop();
      giveBack(one);
      toastError(error);
    }
  }
  isSending = false;
}

/** @param {Outgoing} one */
async function deliver({ route, path, body, key, files, fileIds }) {
  for (const file of files.slice(fileIds.length)) {
    const form = new FormData();
    form.append("file", file);
    // If an upload is repeated, the server removes the copy that is never attached.
    fileIds.push((await persist("POST /api/uploads", { body: form })).data.id);
    store();
  }
  const attached = fileIds.length ? { attachmentIds: fileIds } : {};
  return persist(route, { path, body: { ...body, ...attached }, headers: { "Idempotency-Key": key } });
}

/** Repeats a request until the server has said yes or no. */
async function persist(route, inputs) {
  for (let dismiss; ;) {
    const sent = await /** @type {any} */ (client).command(route, { ...inputs, attempts: 1 });
    const { error } = sent;
    if (sent.outcome !== "unknown" && !isPassing(error) && error?.status !== 401) {
      dismiss?.();
      if (error) throw error;
      return sent.body;
    }
    checkLogin(error);
    // The banner already says when the server is away.
    if (error.status > 401)
      dismiss ??= toast(`${error.message} It will be sent as soon as it can be.`, { stays: true });
    await sleep(error.retryAfterSeconds ?? 1);
  }
}

addEventListener("beforeunload", (event) => {
  const hasFiles = [...drafts.values()].some(({ files }) => files.length);
  if ((unsent().length || hasFiles) && !sessionStorage.getItem("signed out")) event.preventDefault();
});
