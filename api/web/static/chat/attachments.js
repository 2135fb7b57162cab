/** A message's files. Pictures are shown, and the rest are downloaded. */
import { button } from "../components/button.js";
import { dialog } from "../components/dialog.js";
import { unifiedView } from "../components/diff.js";
import { client } from "../core/api.js";
import { component, h } from "../core/dom.js";
import { download } from "../core/files.js";
import { size } from "../core/format.js";
import { resource } from "../core/resource.js";

const FILE = "GET /api/attachments/{attachmentId}";
const PICTURE = /^image\/(png|jpeg|gif|webp|avif)$/;
const MAX_DIFF_BYTES = 200_000;

/** @typedef {Schemas["AttachmentView"]} Attachment */

const inputs = ({ id }) => ({ path: { attachmentId: id } });

/** @param {Attachment} file */
const save = (file) => download(file.filename, FILE, inputs(file));

/** @param {Attachment} file */
const preview = (file, content) =>
  dialog(
    file.filename,
    () => [
      content,
      h(
        ".buttons",
        button("Download", () => save(file), { icon: "download" }),
      ),
    ],
    "wide",
  );

/** @param {Attachment} file */
async function open(file) {
  if (!/\.(diff|patch)$/.test(file.filename) || file.sizeBytes > MAX_DIFF_BYTES) return save(file);
  const files = (await (await client.download(FILE, inputs(file))).text()).split(/^(?=diff --git )/m);
  return preview(
    file,
    files.map((text) => [h("h3", text.match(/^diff --git .* b\/(.*)/)?.[1]), unifiedView(text)]),
  );
}

/** @param {Attachment} file */
const chip = (file) =>
  button([h("span", file.filename), h("small", size(file.sizeBytes))], () => open(file), {
    key: file.id,
    kind: "file",
    icon: "file",
  });

const Picture = component((/** @type {{ file: Attachment }} */ { file }, signal) => {
  const fetchPicture = async () =>
    URL.createObjectURL(await (await client.download(FILE, { ...inputs(file), signal })).blob());
  const url = resource(fetchPicture, signal, { still: true });
  let isBroken = false;
  signal.addEventListener("abort", () => url.value && URL.revokeObjectURL(url.value));
  const image = () => h("img", { src: url.value, alt: file.filename, onerror: () => (isBroken = true) });
  // Its height is fixed, so nothing moves when it has loaded.
  return () =>
    isBroken || url.error?.status
      ? chip(file)
      : button(url.value ? image() : h("small", file.filename), () => preview(file, image()), { kind: "picture" });
});

/** @param {Attachment[]} files */
export const attachmentsView = (files) =>
  files.length > 0 &&
  h(
    ".attachments",
    files.map((file) => (PICTURE.test(file.mime) ? Picture({ key: file.id, file }) : chip(file))),
  );
