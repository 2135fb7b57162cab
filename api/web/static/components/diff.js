/** Differences: between two versions of a file by lines, and of a text by words. */
import { h } from "../core/dom.js";

const MAX_COMPARISONS = 1_000_000;
const MAX_LINES = 2000;
const SIGNS = { insert: "+", delete: "-", context: " " };

function lines(rows) {
  const line = ({ kind, number, text }) =>
    h("span.line", { class: kind, "data-number": number }, `${SIGNS[kind] ?? ""}${text}\n`);
  const cut =
    rows.length > MAX_LINES && line({ kind: "hunk", number: null, text: `${rows.length - MAX_LINES} more lines` });
  return h("pre.diff", { tabindex: 0 }, h("code", rows.slice(0, MAX_LINES).map(line), cut));
}

/** @param {Schemas["DiffHunk"][]} hunks */
export const hunksView = (hunks) =>
  lines(
    hunks.flatMap((hunk, index) => [
      ...(index ? [{ kind: "hunk", text: "⋯" }] : []),
      ...hunk.lines.map((one) => ({ kind: one.kind, number: one.new_lineno ?? one.old_lineno, text: one.content })),
    ]),
  );

export function unifiedView(text) {
  const rows = [];
  let [before, after] = [0, 0];
  for (const line of text
    .slice(Math.max(text.search(/^@@ /m), 0))
    .replace(/\n$/, "")
    .split("\n")) {
    const hunk = line.match(/^@@ -(\d+)\S* \+(\d+)/);
    if (hunk) [before, after] = [Number(hunk[1]), Number(hunk[2])];
    if (hunk && rows.length) rows.push({ kind: "hunk", text: "⋯" });
    else if (line[0] === "+") rows.push({ kind: "insert", number: after++, text: line.slice(1) });
    else if (line[0] === "-") rows.push({ kind: "delete", number: before++, text: line.slice(1) });
    else if (line[0] === " ") rows.push({ kind: "context", number: (before++, after++), text: line.slice(1) });
    else if (!hunk) rows.push({ kind: "hunk", text: line });
  }
  return lines(rows);
}

/** Marks what was taken out and what was put in, by the longest run of words that both texts share. */
export function wordDiff(before, after) {
  const [old, now] = [before, after].map((text) => text.match(/[\p{L}\p{N}\p{M}]+|\s+|./gsu) ?? []);
  let [start, end] = [0, 0];
  while (start < Math.min(old.length, now.length) && old[start] === now[start]) start += 1;
  while (start + end < Math.min(old.length, now.length) && old.at(-1 - end) === now.at(-1 - end)) end += 1;
  const middle = (tokens) => tokens.slice(start, tokens.length - end);
  const steps = [
    ["span", old.slice(0, start).join("")],
    ...edits(middle(old), middle(now)),
    ["span", old.slice(old.length - end).join("")],
  ];
  const runs = [];
  for (const [tag, text] of steps) {
    if (runs.at(-1)?.[0] === tag) runs[runs.length - 1][1] += text;
    else if (text) runs.push([tag, text]);
  }
  return h(
    "p.typed",
    runs.map(([tag, text]) => h(tag, text)),
  );
}

function edits(old, now) {
  if (old.length * now.length > MAX_COMPARISONS)
    return [
      ["del", old.join("")],
      ["ins", now.join("")],
    ];
  const shared = Array.from({ length: old.length + 1 }, () => new Uint16Array(now.length + 1));
  // Spaces are not counted as shared, or a rewritten sentence would be cut up at each of them.
  const isSame = (i, j) => old[i] === now[j] && (old[i].trim() || (old[i - 1] === now[j - 1] && i > 0));
  for (let i = old.length - 1; i >= 0; i--) {
    for (let j = now.length - 1; j >= 0; j--) {
      shared[i][j] = isSame(i, j) ? shared[i + 1][j + 1] + 1 : Math.max(shared[i + 1][j], shared[i][j + 1]);
    }
  }
  const steps = [];
  for (let i = 0, j = 0; i < old.length || j < now.length;) {
    if (i < old.length && j < now.length && isSame(i, j)) steps.push(["span", old[(j++, i++)]]);
    else if (i < old.length && (j === now.length || shared[i + 1][j] >= shared[i][j + 1]))
      steps.push(["del", old[i++]]);
    else steps.push(["ins", now[j++]]);
  }
  return steps;
}
