/** The one client, and who is signed in. */
import { Threadlog } from "../client/index.js";
import { redraw } from "./dom.js";

export const client = new Threadlog();

/** It sends `write` after each change that `send` makes, so that what is on show can be read again. */
export const changes = new EventTarget();

/**
 * @template {Route} R
 * @param {R} route
 * @param {Arguments<R>} inputs
 * @returns {Promise<Data<R>>}
 */
export async function send(route, ...inputs) {
  try {
    const { body } = /** @type {any} */ (await client.request(route, ...inputs));
    return route.includes(" /api/") ? body?.data : body;
  } finally {
    // A refusal may mean that what is on show is out of date.
    if (!route.startsWith("GET ")) changes.dispatchEvent(new Event("write"));
  }
}

/**
 * @template {ListRoute} R
 * @param {R} route
 * @param {Arguments<R>} inputs
 * @returns {Promise<Item<R>[]>}
 */
export async function all(route, ...inputs) {
  const items = [];
  for await (const item of client.list(route, ...inputs)) items.push(item);
  return items;
}

/** @type {Schemas["Me"]} */
let known;

/** The page is still drawn for a moment after a sign-out, so this keeps who it was. */
export const login = () => (known = client.login.me ?? known);
export const me = () => login().user;

const hasRole = (...roles) => me().roleIds.some((role) => roles.includes(role));
export const isOwner = () => hasRole("owner");
export const isAdmin = () => hasRole("owner", "admin");
export const isAuditor = () => hasRole("owner", "admin", "auditor");
export const isWriter = () => hasRole("owner", "admin", "member");

/** Asks the server, since a policy rule may give or take what a role has. */
export async function may(resourceType, action, channelId = undefined) {
  const { body } = await client.request("POST /api/policy/check", { body: { resourceType, action, channelId } });
  return body.data.allowed;
}

export const sleep = (seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));

export const isRefusal = (error) => [401, 403].includes(error?.status);

/**
 * A refusal may mean that the login has ended, that its person was deactivated, or that their role has changed.
 * Loading the page again leaves nothing of an ended login on show, and leads to the sign-in screen.
 */
export const checkLogin = (error) => isRefusal(error) && readLogin();

export function readLogin() {
  if (!client.login.me) return;
  function end(failure) {
    if (!isRefusal(failure)) return;
    sessionStorage.setItem("signed out", "yes");
    location.reload();
  }
  send("GET /api/auth/me").then((now) => ((client.login.me = now), redraw()), end);
}
