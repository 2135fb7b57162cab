/** The address, such as `#/audit/log?action=message.*`, which says all that the page shows. */
import { redraw } from "./dom.js";

/**
 * Views read this and never `location`, which changes a moment earlier.
 * @type {{ hash: string, path: string[], query: Record<string, string | undefined> }}
 */
export const address = { hash: "", path: [], query: {} };

function read() {
  const [path, ...query] = location.hash.slice(2).split("?");
  address.hash = location.hash;
  address.path = path.split("/").filter(Boolean);
  address.query = Object.fromEntries(new URLSearchParams(query.join("?")));
  redraw();
}

export function href(path, query = {}) {
  const given = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)));
  return `#/${path}${given && `?${given}`}`;
}

/** The present address, with some of its query changed. */
export const here = (changes) => href(address.path.join("/"), { ...address.query, ...changes });

export function go(to, { replace = false } = {}) {
  if (replace) location.replace(to);
  else location.hash = to;
  read();
}

addEventListener("hashchange", read);
read();
