/** Saving a download. */
import { client } from "./api.js";

export function save(content, name) {
  const link = document.createElement("a");
  // This type keeps a browser from showing the file as a page of ours.
  link.href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/**
 * @template {Route & `GET ${string}`} R
 * @param {string | null} name With none, it gets the name that the server gives.
 * @param {R} route
 * @param {Arguments<R>} inputs
 */
export async function download(name, route, ...inputs) {
  const response = await client.download(route, ...inputs);
  const given = response.headers.get("Content-Disposition")?.match(/filename\*=UTF-8''([^;]+)/i)?.[1] ?? "file";
  save(await response.blob(), name ?? decodeURIComponent(given));
}
