/** Where one is signed in. */
import { button } from "../components/button.js";
import { confirm } from "../components/dialog.js";
import { badge, listing, page, table, titled } from "../components/page.js";
import { send } from "../core/api.js";
import { component, h } from "../core/dom.js";
import { when } from "../core/format.js";
import { paged } from "../core/resource.js";

// Each browser also names the ones that it imitates, so the order matters.
const BROWSERS = { "Edg/": "Edge", "Firefox/": "Firefox", "Chrome/": "Chrome", "Safari/": "Safari" };
const SYSTEMS = {
  Android: "Android",
  iPhone: "an iPhone",
  iPad: "an iPad",
  Windows: "Windows",
  Mac: "a Mac",
  Linux: "Linux",
};

function deviceOf(userAgent) {
  const [browser, system] = [BROWSERS, SYSTEMS].map(
    (known) => Object.entries(known).find(([sign]) => userAgent?.includes(sign))?.[1],
  );
  return browser && system ? `${browser} on ${system}` : (userAgent ?? "An unknown program");
}

/** @param {Schemas["LoginView"]} login */
const end = ({ sessionId, userAgent }) =>
  confirm("End this login?", `${deviceOf(userAgent)} will have to sign in again.`, "End it", () =>
    send("DELETE /api/auth/sessions/{sessionId}", { path: { sessionId } }),
  );

const endAll = () =>
  confirm("Sign out everywhere?", "Every login ends, this one too.", "Sign out everywhere", () =>
    send("POST /api/auth/sessions/revoke-all"),
  );

export const Logins = component((/** @type {{}} */ _, signal) => {
  const logins = paged("GET /api/auth/sessions", {}, signal);
  return () =>
    page(
      { title: "Logins", actions: button("Sign out everywhere", endAll) },
      listing(logins, null, (rows) =>
        table(
          rows,
          {
            Device: ({ userAgent, ipAddress }) =>
              titled(h("span", { title: userAgent }, deviceOf(userAgent)), ipAddress),
            "Signed in": ({ createdAt }) => when(createdAt),
            "Last renewed": ({ refreshedAt }) => when(refreshedAt),
            "": (login) =>
              login.current ? badge("This one", "good") : button("End", () => end(login), { kind: "small" }),
          },
          ({ sessionId }) => sessionId,
        ),
      ),
    );
});
