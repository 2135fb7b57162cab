/** Markdown, as the server parses it. A text is shown as it was typed until then. */
import { client } from "./api.js";
import { h, redraw } from "./dom.js";

const MARKUP = /[*_`~[#>|\\<&]|:\/\/|mailto:|^\s*(?:[-+]|\d+[.)])\s|^ {4}|^\t|^---/m;
const TAGS = new Set("p a em strong s code pre br hr ul ol li blockquote table thead tbody tr th td".split(" "));
const [MAX_TEXTS, MAX_CHARACTERS, MAX_KEPT, RETRY_MILLISECONDS] = [100, 100_000, 2000, 5000];

/** @type {Map<string, Schemas["MarkdownElement"][]>} */
const parsed = new Map();
/** @type {Map<string, Promise<void>>} */
const asked = new Map();
let unasked = [];

const needsParsing = (text) => MARKUP.test(text) && text.length <= MAX_CHARACTERS && !parsed.has(text);

/** Parse these before they are shown, so that nothing moves once they are. It never fails. */
export async function prepare(texts) {
  const needed = [...new Set(texts.filter(needsParsing))];
  for (const waiting = needed.filter((text) => !asked.has(text)); waiting.length;) {
    let room = MAX_CHARACTERS;
    const fitting = waiting.findIndex((text, index) => index === MAX_TEXTS || (room -= text.length) < 0);
    const batch = waiting.splice(0, fitting < 0 ? waiting.length : fitting);
    const parsing = parse(batch);
    for (const text of batch) asked.set(text, parsing);
  }
  await Promise.all(needed.map((text) => asked.get(text)));
}

async function parse(texts) {
  const answer = await client.command("POST /api/markdown", { body: { texts }, attempts: 1 });
  const forget = () => texts.forEach((text) => asked.delete(text));
  if (answer.outcome !== "accepted") return void setTimeout(forget, RETRY_MILLISECONDS);
  answer.body.data.forEach((elements, index) => parsed.set(texts[index], elements));
  for (const oldest of [...parsed.keys()].slice(0, -MAX_KEPT)) parsed.delete(oldest);
  forget();
  redraw();
}

/**
 * @param {string} text
 * @param {(words: string) => any} decorate It is given the text outside code and links.
 */
export function markdown(text, decorate = (words) => words) {
  if (needsParsing(text) && !asked.has(text) && unasked.push(text) === 1) {
    queueMicrotask(() => prepare(unasked.splice(0)));
  }
  const elements = parsed.get(text);
  return h(".prose", elements ? elements.map((one) => element(one, decorate)) : h("p.typed", decorate(text)));
}

/** @param {Schemas["MarkdownElement"] | string} one */
function element(one, decorate) {
  if (typeof one === "string") return decorate(one);
  const { tag, href, start } = one;
  const isLiteral = ["code", "pre", "a"].includes(tag);
  const children = one.children.map((child) => element(child, isLiteral ? String : decorate));
  if (tag === "a") return h("a", { href, title: href, target: "_blank", rel: "noreferrer" }, children);
  // What scrolls sideways must be reachable by keyboard.
  if (tag === "pre" || tag === "table") return h(tag, { tabindex: 0 }, children);
  // A message's heading is not one of the page's.
  return TAGS.has(tag) ? h(tag, { start }, children) : h("p.heading", children);
}
