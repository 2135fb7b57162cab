/** The first owner, and signing in by password or through a provider. */
import { client, data } from "./api.js";
import { randomKey } from "./client/index.js";
import { button, field, form, h, report, tell } from "./dom.js";

const redirectUri = `${location.origin}/`;

/** `more` is sent along with the provider's code, once the browser is back. */
async function leaveFor(providerId, more) {
  const [state, codeVerifier] = [randomKey(), randomKey() + randomKey()];
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(codeVerifier));
  const codeChallenge = btoa(String.fromCharCode(...new Uint8Array(digest)))
    .replaceAll("+", "-")
    .replaceAll("/", "_");
  const inputs = { path: { provider: providerId }, query: { codeChallenge, redirectUri, state } };
  const { authorizeUrl } = await data("GET /api/auth/providers/{provider}/authorize", inputs);
  sessionStorage.setItem(
    "signing in",
    JSON.stringify({ state, hash: location.hash, providerId, codeVerifier, ...more }),
  );
  location.assign(authorizeUrl);
}

/** Restores the address that the browser left from, and returns the fields that redeem the provider's code. */
export function comeBack(answer) {
  const { state, hash, ...asked } = JSON.parse(sessionStorage.getItem("signing in")) ?? {};
  sessionStorage.removeItem("signing in");
  history.replaceState(null, "", `/${hash ?? ""}`);
  if (!state || answer.get("state") !== state) throw new Error("This sign-in was not started here. Try again.");
  if (!answer.get("code")) throw new Error(`The provider did not sign you in: ${answer.get("error")}.`);
  return { ...asked, code: answer.get("code"), redirectUri };
}

/** The fragment of the page's address, or of the one that it left for a provider. */
export function wantedHash() {
  const isBack = new URLSearchParams(location.search).has("state");
  return (isBack && JSON.parse(sessionStorage.getItem("signing in"))?.hash) || location.hash;
}

export const providerButtons = (providers, more = () => ({})) =>
  providers
    .filter(({ type }) => type === "oidc")
    .map(({ providerId, label }) => button(`Continue with ${label}`, () => leaveFor(providerId, more())));

/** Resolves once someone has signed in. */
export async function signIn(main) {
  const answer = new URLSearchParams(location.search);
  const redeem = async () => client.login.signIn(comeBack(answer));
  if (answer.has("state") && (await redeem().catch(report))) return;
  const [{ needed }, providers] = await Promise.all([data("GET /api/auth/bootstrap"), data("GET /api/auth/providers")]);
  const token = field("Bootstrap token, as the server printed it", "bootstrapToken", { required: true });
  const takeToken = () => {
    if (!location.hash.startsWith("#/setup/")) return;
    token.control.value = decodeURIComponent(location.hash.slice("#/setup/".length));
    history.replaceState(null, "", "/");
  };
  takeToken();
  addEventListener("hashchange", takeToken);
  const others = providerButtons(providers, () => ({ bootstrapToken: token.control.value.trim() || undefined }));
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
