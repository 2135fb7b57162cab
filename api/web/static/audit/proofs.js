/** Verifying the log, and keeping a checkpoint of it. */
import { button } from "../components/button.js";
import { facts, loaded, page, section, spinner } from "../components/page.js";
import { send } from "../core/api.js";
import { component, h } from "../core/dom.js";
import { explain } from "../core/errors.js";
import { clockTime, count, number, timeZone } from "../core/format.js";
import { resource } from "../core/resource.js";
import { exportLog, saveCheckpoint } from "./downloads.js";

/** @param {Data<"GET /api/audit-log/verify">} verdict */
function verdictView({ valid, checkedCount, checkedFileCount, filesWithoutDigest, firstBreak, restores }) {
  if (!valid) {
    const where = firstBreak?.position ? ` at position ${firstBreak.position}` : "";
    return h(
      ".notice.bad",
      { role: "alert" },
      h("p", h("strong", `The log was altered${where}.`)),
      h("p", `The check found: ${firstBreak?.reason}`),
      h("p", "Keep your checkpoints, and ask the operator to preserve the store and its backups as they are."),
    );
  }
  return h(
    ".notice.good",
    { role: "status" },
    h("p", h("strong", "The log is whole.")),
    h(
      "p",
      `${count(checkedCount, "entry", "entries")} and ${count(checkedFileCount, "file")} were checked at ${clockTime(Date.now())}.`,
    ),
    filesWithoutDigest > 0 && h("p", `${count(filesWithoutDigest, "older file")} could be checked only by size.`),
    restores.map(({ lastPosition }) => h("p", `It was restored from a backup that ended at position ${lastPosition}.`)),
  );
}

export const Proofs = component((/** @type {{}} */ _, signal) => {
  const latest = () => send("GET /api/audit-log/checkpoint");
  const checkpoint = resource(latest, signal, { still: true });
  let outcome;

  async function verify() {
    outcome = spinner("Reading every entry and file…");
    const unknown = (error) =>
      h("p.notice.warn", { role: "alert" }, `The log could not be checked. ${explain(error).text}`);
    outcome = await send("GET /api/audit-log/verify", { signal }).then(verdictView, unknown);
  }

  async function keep() {
    saveCheckpoint((checkpoint.value = await latest()));
  }

  return () =>
    page(
      { title: "Proofs" },
      section(
        {
          title: "Verify on the server",
          about: "The server checks every entry and file against the hashes that it has signed.",
          actions: button("Verify", verify, { kind: "primary" }),
        },
        outcome,
      ),
      section(
        {
          title: "Keep a checkpoint",
          about:
            "With one that the operators cannot reach, you can later prove that nothing up to it was changed or dropped.",
          actions: button("Save a checkpoint", keep, { icon: "download" }),
        },
        loaded(checkpoint, ({ size, rootHash, fingerprint }) =>
          facts({
            Entries: number(size),
            "Root hash": h("code", rootHash),
            "Key’s fingerprint": h("code", fingerprint),
          }),
        ),
      ),
      section(
        {
          title: "Verify offline",
          about: "Export the log, and check it against any checkpoint that you kept. That trusts no server.",
          actions: button("Export the whole log", () => exportLog({ timeZone }), { icon: "download" }),
        },
        h("pre", { tabindex: 0 }, "threadlog audit verify EXPORT.jsonl --checkpoint CHECKPOINT.json"),
      ),
    );
});
