import { button } from "../components/button.js";
import { icon } from "../components/icon.js";
import { navLink } from "../components/page.js";
import { client } from "../core/api.js";
import { h } from "../core/dom.js";
import { address } from "../core/router.js";
import { Clients, Consent } from "./clients.js";
import { Logins } from "./logins.js";
import { profile } from "./profile.js";

async function signOut() {
  await client.login.signOut();
  // Drafts must not wait in this tab for whoever uses it next.
  sessionStorage.clear();
  location.replace("/");
  await new Promise(() => {});
}

export const sidebar = () => [
  navLink("account", { exact: true }, icon("people"), h("span.name", "Profile")),
  navLink("account/logins", {}, icon("lock"), h("span.name", "Logins")),
  navLink("connect", {}, icon("link"), h("span.name", "MCP clients")),
  h(".nav-group", button("Sign out", signOut)),
];

export function main() {
  const [screen, ...rest] = address.path;
  const request = address.hash.slice("#/connect/".length);
  if (screen === "connect") return request ? Consent({ key: request, request }) : Clients({});
  return rest[0] === "logins" ? Logins({}) : profile();
}
