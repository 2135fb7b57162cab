/** Where a person lets an MCP client act for them, and takes that back. */
import { button } from "../components/button.js";
import { confirm } from "../components/dialog.js";
import { Form, Input, copyField } from "../components/form.js";
import { empty, facts, listing, loaded, page, section, table } from "../components/page.js";
import { all, me, send } from "../core/api.js";
import { component, h } from "../core/dom.js";
import { date, when } from "../core/format.js";
import { resource } from "../core/resource.js";

const ACCESS = "/api/mcp/agent-access";
const MEANINGS = {
  "channels:read": "List channels and threads",
  "messages:read": "Read and search messages",
  "messages:write": "Post messages",
  "knowledge:read": "Read and search pages",
  "knowledge:write": "Create and edit pages",
};

/** A client chooses its own name, so that stands apart from our words and cannot pose as them. */
const claimed = (text) => h("bdi.excerpt", { title: text }, h("strong", text ?? "(no name)"));

/** @typedef {{ asking: Schemas["AskingView"], destination?: any, decide: (answer: any) => Promise<unknown> }} QuestionProps */

const Question = component((/** @type {QuestionProps} */ { asking, destination, decide }) => {
  let [scopes, outcome] = [asking.scopes, ""];
  async function answer(approve) {
    if (approve && !scopes.length) throw new Error("Tick at least one thing that it may do, or refuse.");
    await decide(approve ? { approve, scopes } : { approve });
    outcome = approve ? "Allowed. Go back to your client." : "Refused.";
  }
  /** @type {Field} */
  const field = {
    name: "scopes",
    label: "It may",
    type: "checkboxes",
    options: asking.scopes.map((one) => [one, MEANINGS[one]]),
  };
  return () =>
    outcome
      ? h("p.notice", { role: "status" }, outcome)
      : h(
          ".card.asking.stack",
          h("p", `A client asks to act as you, ${me().email}, for 90 days.`),
          facts({ "It calls itself": claimed(asking.clientId), "Your browser will be sent to": destination }),
          Input({ field, value: scopes, onchange: (chosen) => (scopes = chosen) }),
          h("small", "Anyone can use any name. Allow this only if you have just connected a client yourself."),
          h(
            ".actions",
            button("Allow", () => answer(true), { kind: "primary", guarded: true }),
            button("Refuse", () => answer(false)),
          ),
        );
});

/** @param {Schemas["AuthorizationView"]} view */
function destinationOf({ redirectHost, redirectUri }) {
  const [scheme] = redirectUri.split(":");
  const place =
    redirectHost ?? (/^https?$/.test(scheme) ? "A program on this device" : `Whatever opens ${scheme}: links`);
  return [h("p", h("strong", place)), h("code", redirectUri)];
}

/** The authorization-code flow: the client has sent the browser here with its request. */
export const Consent = component((/** @type {{ request: string }} */ { request }, signal) => {
  const asked = resource(() => send(`GET ${ACCESS}/authorization`, { query: { request } }), signal, { still: true });
  // The page stays open if the address belongs to an application.
  const decide = async (answer) =>
    location.replace((await send(`POST ${ACCESS}/authorization`, { body: { request, ...answer } })).redirectTo);
  return () =>
    page(
      { title: "Connect an MCP client" },
      loaded(asked, (asking) => Question({ asking, destination: destinationOf(asking), decide })),
    );
});

/** The device flow, in which the person types the code that their client shows, and the clients that they have allowed. */
export const Clients = component((/** @type {{}} */ _, signal) => {
  /** @param {Schemas["AccessView"]} access */
  const isLive = ({ userId, revokedAt, expiresAt }) =>
    userId === me().id && !revokedAt && !(expiresAt && new Date(expiresAt) < new Date());
  const allowed = resource(async () => (await all(`GET ${ACCESS}`)).filter(isLive), signal);
  let question;

  async function lookUp({ userCode }) {
    question = undefined;
    const asking = await send(`GET ${ACCESS}/pending`, { query: { userCode } });
    question = Question({
      key: userCode,
      asking,
      decide: (answer) => send(`POST ${ACCESS}/decide`, { body: { userCode, ...answer } }),
    });
  }

  const revoke = (accessId) =>
    confirm("Revoke this client’s access?", "It can no longer act for you.", "Revoke", () =>
      send(`DELETE ${ACCESS}/{accessId}`, { path: { accessId } }),
    );

  return () =>
    page(
      { title: "MCP clients" },
      section(
        {
          title: "Connect a client",
          about: "An assistant that speaks MCP can read and post as you. Give it this address.",
        },
        h(".form", copyField("Address", `${location.origin}/mcp`)),
        Form({
          fields: [
            {
              name: "userCode",
              label: "The code that your own client shows",
              required: true,
              hint: "Only some clients show one.",
            },
          ],
          submit: "Continue",
          onsubmit: lookUp,
        }),
        question,
      ),
      section(
        { title: "Clients that you have allowed" },
        listing(
          allowed,
          empty("No client acts for you", "Give one the address above, and it will send you here."),
          (rows) =>
            table(rows, {
              Client: ({ clientId }) => h(".titled", claimed(clientId)),
              "It may": ({ scopes }) => scopes.map((one) => MEANINGS[one]).join("; "),
              Since: ({ createdAt }) => when(createdAt, date),
              "": ({ id }) => button("Revoke", () => revoke(id), { kind: "small" }),
            }),
        ),
      ),
    );
});
