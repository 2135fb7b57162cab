/** Starting up: a link or a sign-in first, and then the shell. */
import { isPassing } from "./client/index.js";
import { dialogs } from "./components/dialog.js";
import { spinner } from "./components/page.js";
import { toastError, toasts } from "./components/toasts.js";
import { client, isRefusal, sleep } from "./core/api.js";
import { h, mount, redraw } from "./core/dom.js";
import { explain } from "./core/errors.js";
import { resumeSending } from "./core/outbox.js";
import { connect } from "./core/workspace.js";
import { Shell } from "./shell/shell.js";
import { followLink, isLink } from "./signin/links.js";
import { signIn } from "./signin/signin.js";

let screen = () => h("main.door", spinner());

function show(view) {
  screen = view;
  redraw();
}

async function enter() {
  await followLink(show);
  await client.login.renew().catch((error) => (isRefusal(error) ? signIn(show) : Promise.reject(error)));
}

function showWaiting(error) {
  const why = error.status === 429 ? "The server is limiting requests." : "The server is away.";
  const text = isPassing(error) ? spinner(`${why} Trying again…`) : h("p.notice.bad", explain(error).text);
  show(() => h("main.door", text));
}

// A link may be pasted into a tab that already shows the console.
addEventListener("hashchange", () => isLink(location.hash) && location.reload());
mount(() => [screen(), dialogs(), toasts()]);

while (!client.login.me) {
  await enter().catch((error) => (showWaiting(error), sleep(error.retryAfterSeconds ?? 2)));
}
sessionStorage.removeItem("signed out");
connect(toastError);
resumeSending();
show(() => Shell({}));
