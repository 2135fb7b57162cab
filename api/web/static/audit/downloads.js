/** Exports, checkpoints and bundles. Each comes with the command that verifies it offline. */
import { button } from "../components/button.js";
import { ask, dialog } from "../components/dialog.js";
import { copyField } from "../components/form.js";
import { isAuditor, isOwner, send } from "../core/api.js";
import { h } from "../core/dom.js";
import { download, save } from "../core/files.js";

const checkpointName = ({ size }) => `checkpoint-${size}.json`;

/** @param {Schemas["CheckpointView"]} checkpoint It is saved with its key, which verifying needs. */
export const saveCheckpoint = (checkpoint) => save(JSON.stringify(checkpoint, null, 2), checkpointName(checkpoint));

/** A browser numbers a second file of the same name, and the command would then name the wrong one. */
const stamped = (name, suffix) => `${name}-${new Date().toISOString().replace(/[-:]|\..*/g, "")}.${suffix}`;

const howToVerify = (command, ...more) =>
  dialog("Verify it offline", (close) => [
    h("p", "The download has begun. This command checks it on any machine that has Threadlog, with no server."),
    copyField("Command", `threadlog audit verify ${command}`),
    h(".buttons", more, button("Done", close, { kind: "primary" })),
  ]);

/** @param {{ timeZone: string, organizationId?: string }} filters */
export async function exportLog(filters) {
  const { organizationId, timeZone: _, ...narrowing } = filters;
  const isFiltered = Object.keys(narrowing).length > 0;
  const whose = isOwner()
    ? "That includes private channels."
    : "That of private channels that you are not in is withheld.";

  async function onsubmit({ format, withText, keptSize }) {
    const name = stamped("audit-log", format);
    const checkpoint =
      format === "jsonl" ? await send("GET /api/audit-log/checkpoint", { query: { organizationId } }) : undefined;
    const include = withText ? /** @type {const} */ ("content") : undefined;
    const query = { ...filters, format, include, consistentWith: keptSize ?? checkpoint?.size };
    await download(name, "GET /api/audit-log/export", { query });
    return { name, checkpoint, keptSize };
  }

  const made = await ask({
    title: isFiltered ? "Export the entries that match the filters" : "Export the whole log",
    fields: ({ format, withText }) => [
      {
        name: "format",
        label: "Format",
        type: "select",
        options: [
          ["jsonl", "JSON Lines, which can be verified"],
          ["csv", "CSV, for a spreadsheet"],
        ],
      },
      {
        name: "withText",
        label: "Include what people wrote",
        type: "checkbox",
        value: true,
        hint: withText ? whose : "The export will say who did what and when, but hold no text.",
      },
      format === "jsonl" &&
        isFiltered && {
          name: "keptSize",
          label: "Size of a checkpoint that you kept",
          type: "number",
          hint: "Optional. It is the number in that file’s name. The export can then be checked against it.",
        },
    ],
    submit: "Export",
    onsubmit,
  });
  if (!made?.checkpoint) return;
  const { name, checkpoint, keptSize } = made;
  if (keptSize) await howToVerify(`${name} --checkpoint ${checkpointName({ size: keptSize })}`);
  else
    await howToVerify(
      `${name} --key ${checkpoint.publicKey}`,
      button("Save its checkpoint", () => saveCheckpoint(checkpoint)),
    );
}

/** @param {(fileName: string) => Promise<void>} fetchAs */
export async function saveBundle(name, fetchAs) {
  const fileName = stamped(name, "zip");
  await fetchAs(fileName);
  const key = isAuditor() ? ` --key ${(await send("GET /api/audit-log/checkpoint")).fingerprint}` : "";
  await howToVerify(fileName + key);
}
