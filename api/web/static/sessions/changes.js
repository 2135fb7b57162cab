/** A session's changed files, each with its diff, and committing them. */
import { button } from "../components/button.js";
import { ask } from "../components/dialog.js";
import { hunksView } from "../components/diff.js";
import { empty, loaded, page } from "../components/page.js";
import { toast } from "../components/toasts.js";
import { send } from "../core/api.js";
import { component, h } from "../core/dom.js";
import { capital, count, listed } from "../core/format.js";
import { resource } from "../core/resource.js";
import { address, href } from "../core/router.js";

const WORKSPACE = "/sessions/{session_id}/workspace";
const OPEN_AT_FIRST = 10;
const STATUSES = { A: "Added", D: "Deleted", R: "Renamed", "?": "New", U: "In conflict" };

/** @typedef {Schemas["ChangedFile"]} ChangedFile */

/** @param {ChangedFile} file */
const counts = ({ additions, deletions }) =>
  additions !== null && h("small.counts", h("span.good", `+${additions}`), h("span.bad", `−${deletions}`));

/** @param {ChangedFile} file */
export const fileLink = (id, file) =>
  h(
    "li",
    { key: file.path },
    h("a", { href: href(`sessions/${id}/changes`, { file: file.path }) }, file.path),
    counts(file),
  );

export const Changes = component((/** @type {{ id: string }} */ { id }, signal) => {
  const path = { session_id: id };
  const workspace = resource(() => send(`GET ${WORKSPACE}`, { path }), signal, { every: 5 });
  const toggled = new Map();

  /** @param {ChangedFile[]} reviewed */
  const commit = (reviewed) =>
    ask({
      title: `Commit ${count(reviewed.length, "file")}`,
      fields: [{ name: "message", label: "Commit message", type: "textarea", required: true }],
      submit: "Commit",
      async onsubmit(body) {
        // A commit takes every change, so it must not take one that came after the review.
        const { changed_files: now } = await send(`GET ${WORKSPACE}`, { path });
        const unseen = now.filter((file) => !reviewed.some((one) => JSON.stringify(one) === JSON.stringify(file)));
        reviewed = now;
        if (unseen.length)
          throw new Error(
            `${listed(unseen.map((file) => file.path))} changed meanwhile. Look again, or press Commit to take that too.`,
          );
        const { sha, files_changed } = await send(`POST ${WORKSPACE}/commit`, { path, body });
        toast(`${count(files_changed, "file")} committed as ${sha.slice(0, 8)}.`);
      },
    });

  /** @param {ChangedFile} file */
  function fileView(file, index) {
    const isWanted = file.path === address.query.file;
    const isOpen = toggled.get(file.path) ?? (index < OPEN_AT_FIRST || isWanted);
    const onclick = (event) => (event.preventDefault(), toggled.set(file.path, !isOpen));
    return h(
      "details.call",
      { key: file.path, open: isOpen, ref: (element) => isWanted && element.scrollIntoView({ block: "nearest" }) },
      h(
        "summary",
        { onclick },
        h("code", file.old_path ? `${file.old_path} → ${file.path}` : file.path),
        h("small", STATUSES[file.status]),
        counts(file),
      ),
      isOpen && Diff({ key: `${file.additions} ${file.deletions}`, id, file: file.path }),
    );
  }

  return () => {
    const { branch, changed_files: files = [] } = workspace.value ?? {};
    return page(
      {
        title: "Changes",
        about: files.length > 0 && `${count(files.length, "file")}${branch ? ` on ${branch}` : ""}`,
        back: `#/sessions/${id}`,
        actions: files.length > 0 && button("Commit", () => commit(files), { kind: "primary" }),
      },
      loaded(workspace, ({ error }) =>
        files.length
          ? h(".stack", files.map(fileView))
          : empty(
              error ? "There is no status" : "Nothing has changed",
              error ?? "The files are as they were last committed.",
            ),
      ),
    );
  };
});

const Diff = component((/** @type {{ id: string, file: string }} */ { id, file }, signal) => {
  const diff = resource(
    () => send(`GET ${WORKSPACE}/diff`, { path: { session_id: id }, query: { path: file } }),
    signal,
  );
  /** @param {Schemas["DiffSection"]} section */
  const sectionView = ({ stage, binary, too_large, hunks }, _, all) => [
    all.length > 1 && h("small", capital(stage)),
    hunks.length
      ? hunksView(hunks)
      : h(
          "p.quiet",
          binary ? "This is a binary file." : too_large ? "This file is too large to show." : "No line has changed.",
        ),
  ];
  return () => loaded(diff, ({ sections }) => sections.map(sectionView));
});
