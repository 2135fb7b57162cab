import { client, hasRole, onStatus } from "./api.js";
import { audit } from "./audit.js";
import { chat } from "./chat.js";
import { connect } from "./connect.js";
import { button, focusBox, h, link, report, tell } from "./dom.js";
import { followLink, isLink } from "./links.js";
import { operations } from "./operations.js";
import { flush } from "./outbox.js";
import { sessions } from "./sessions.js";
import { signIn } from "./signin.js";

const SCREENS = { chat, sessions, audit, operations, connect };
const main = document.querySelector("main");
let leaving = new AbortController();

function offered({ superAdmin }) {
  const audits = hasRole("owner", "admin", "auditor");
  return ["Chat", superAdmin && "Sessions", audits && "Audit", superAdmin && "Operations"].filter(Boolean);
}

async function signOut() {
  await client.login.signOut();
  sessionStorage.clear();
  location.replace("/");
}

async function show() {
  if (isLink(location.hash)) return;
  const [wanted, ...ids] = location.hash.slice(2).split("/");
  // The screen that is showing may move there by itself.
  if (!dispatchEvent(new CustomEvent(`move within ${wanted}`, { detail: ids, cancelable: true }))) return;
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const [name, { user }] = [Object.hasOwn(SCREENS, wanted) ? wanted : "chat", client.login.me];
  const links = offered(user).map((label) => link(`#/${label.toLowerCase()}`, label.toLowerCase() === name, label));
  document
    .querySelector("nav")
    .replaceChildren(
      ...links,
      h("a", { href: "/docs" }, "API"),
      h("small.me", user.displayName),
      button("Sign out", signOut, ".link"),
    );
  tell("problem");
  tell("connection");
  main.replaceChildren(...SCREENS[name](signal, ...ids));
  main.focus();
  focusBox(main);
}

async function start() {
  try {
    await followLink(main);
    await client.login
      .renew()
      .catch((error) => ([401, 403, 429].includes(error.status) ? signIn(main) : Promise.reject(error)));
  } catch (error) {
    error.status < 500 ? report(error) : onStatus("reconnecting");
    return void setTimeout(start, 1000 * (error.retryAfterSeconds ?? 2));
  }
  const skip = button(
    "Skip to writing",
    () => [...main.querySelectorAll(".composer textarea")].at(-1)?.focus(),
    ".skip",
  );
  document.body.prepend(skip);
  addEventListener("hashchange", show);
  flush();
  await show();
}

// A link may be pasted into a tab that already shows the console.
addEventListener("hashchange", () => isLink(location.hash) && location.reload());
await start();
