/** Whatever erases is tried as a dry run first, so that the question can say what would go. */
import { ask, confirm, dialog } from "../components/dialog.js";
import { toast } from "../components/toasts.js";
import { h } from "../core/dom.js";
import { count, listed, words } from "../core/format.js";

/** @param {Schemas["ErasureCounts"]} counts */
const counted = (counts) =>
  listed(Object.entries(counts).flatMap(([name, value]) => (value ? [count(value, words(name).slice(0, -1))] : [])));

/**
 * Asks whether to go on with a change that may erase, and resolves with true once it is made.
 * @param {(dryRun: boolean) => Promise<any>} act
 */
export async function countAndAsk(title, text, submit, act) {
  /** @type {Schemas["DryRunView"]} */
  const { erased, held } = await act(true);
  const effect = [
    counted(erased) ? `This erases ${counted(erased)} now, for good.` : "This erases nothing now.",
    counted(held) && `The holds that remain keep ${counted(held)}.`,
  ];
  return ask({
    title,
    text: [text, ...effect].filter(Boolean).join(" "),
    submit,
    danger: true,
    onsubmit: () => act(false),
  });
}

/** @param {(dryRun: boolean) => Promise<any>} act */
export async function erase(what, act, more = "") {
  /** @type {Schemas["DryRunView"]} */
  const { erased, refusedByHold } = await act(true);
  if (refusedByHold) return dialog(`You cannot erase ${what}`, () => h("p", "A legal hold keeps it."));
  const text = `${more} ${counted(erased) && `This erases ${counted(erased)}, with every version.`} It cannot be undone.`;
  const done = await confirm(`Erase ${what}?`, text.trim(), "Erase", () => act(false));
  if (done) toast(done.status === "completed" ? "Erased." : "The erasure has begun, and goes on in the background.");
  return Boolean(done);
}
