/** The one client, and what every screen does with it. */
import { NetworkError, Threadlog } from "./client/index.js";
import { report, tell } from "./dom.js";

export const client = new Threadlog();

export const data = async (route, inputs) => (await client.request(route, inputs)).body?.data;

export const hasRole = (...roles) => client.login.me.user.roleIds.some((role) => roles.includes(role));

export async function all(route, inputs) {
  const items = [];
  for await (const item of client.list(route, inputs)) items.push(item);
  return items;
}

export function onStatus(status) {
  tell("connection", status === "live" ? "" : "The server is away. Reconnecting…");
}

/** A login that has ended leads back to signing in. */
function giveUp(error) {
  tell("connection");
  error.status === 401 ? location.reload() : report(error);
}

/** Until the screen is left. */
export function keep(subscription, signal) {
  if (signal.aborted) subscription.close();
  signal.addEventListener("abort", subscription.close);
  subscription.done.catch(giveUp);
}

/** Calls that come while it is at work are served by one more run, which waits out an outage. */
export function refresher(work, signal) {
  let wanted, running, away;
  return async () => {
    wanted = true;
    if (running) return;
    for (running = true; wanted && !signal.aborted;) {
      wanted = false;
      const error = await work().then(
        () => undefined,
        (failure) => failure,
      );
      if (signal.aborted) return;
      const wasAway = away;
      away = error instanceof NetworkError || error?.status > 500;
      if (away || wasAway) onStatus(away ? "reconnecting" : "live");
      if (error && !away) giveUp(error);
      wanted ||= away;
      await new Promise((resolve) => setTimeout(resolve, away ? 1000 : 150));
    }
    running = false;
  };
}

const awaitServer = refresher(() => data("GET /api/health", { attempts: 1 }), new AbortController().signal);
addEventListener("server away", () => {
  tell("problem", "The server did not answer, so that may not have been done.");
  awaitServer();
});
