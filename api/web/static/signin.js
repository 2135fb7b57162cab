/** The first owner, and signing in by password or through a provider. */
import { client, data } from "./api.js";
import { randomKey } from "./client/index.js";
import { button, field, form, h, report, tell } from "./dom.js";

const redirectUri = `${location.origin}/`;

async function leaveFor(providerId, bootstrapToken) {
  const [state, codeVerifier] = [randomKey(), randomKey() + randomKey()];
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(codeVerifier));
  const codeChallenge = btoa(String.fromCharCode(...new Uint8Array(digest)))
    .replaceAll("+", "-")
    .replaceAll("/", "_");
  const inputs = { path: { provider: providerId }, query: { codeChallenge, redirectUri, state } };
  const { authorizeUrl } = await data("GET /api/auth/providers/{provider}/authorize", inputs);
  sessionStorage.setItem(
    "signing in",
    JSON.stringify({ state, hash: location.hash, providerId, codeVerifier, bootstrapToken }),
  );
  location.assign(authorizeUrl);
}

async function comeBack(answer) {
  const { state, hash, ...asked } = JSON.parse(sessionStorage.getItem("signing in")) ?? {};
  sessionStorage.removeItem("signing in");
  history.replaceState(null, "", `/${hash ?? ""}`);
  if (!state || answer.get("state") !== state) throw new Error("This sign-in was not started here. Try again.");
  if (!answer.get("code")) throw new Error(`The provider did not sign you in: ${answer.get("error")}.`);
  return client.login.signIn({ ...asked, code: answer.get("code"), redirectUri });
}

/** Resolves once someone has signed in. */
export async function signIn(main) {
  const answer = new URLSearchParams(location.search);
  if (answer.has("state") && (await comeBack(answer).catch(report))) return;
  const [{ needed }, providers] = await Promise.all([data("GET /api/auth/bootstrap"), data("GET /api/auth/providers")]);
  const token = field("Bootstrap token, as the server printed it", "bootstrapToken", { required: true });
  const takeToken = () => {
    if (!location.hash.startsWith("#/setup/")) return;
    token.control.value = decodeURIComponent(location.hash.slice("#/setup/".length));
    history.replaceState(null, "", "/");
  };
  takeToken();
  addEventListener("hashchange", takeToken);
  const others = providers
    .filter(({ type }) => type === "oidc")
    .map(({ providerId, label }) =>
      button(`Continue with ${label}`, () => leaveFor(providerId, token.control.value.trim() || undefined)),
    );
  const fields = [
    needed && [token, field("Your name", "displayName", { required: true, autocomplete: "name" })],
    field("E-mail", "email", { required: true, inputMode: "email", autocomplete: "username" }),
    field("Password", "password", {
      required: true,
      type: "password",
      minLength: needed ? 8 : 0,
      autocomplete: needed ? "new-password" : "current-password",
    }),
  ];
  tell("connection");
  await new Promise((resolve) => {
    const submit = async (given) =>
      resolve(await (needed ? client.login.createOwner(given) : client.login.signIn(given)));
    const byPassword =
      others.length < providers.length
        ? form("form", fields, needed ? "Create the owner" : "Sign in", submit)
        : needed && token;
    main.replaceChildren(
      h("section.door", h("h1", needed ? "Welcome. Who owns this server?" : "Sign in"), byPassword, others),
    );
    [...main.querySelectorAll("input, button")].find((control) => !control.value)?.focus();
  });
}
