/** Leaving for an identity provider, and coming back. */
import { randomKey } from "../client/index.js";
import { button } from "../components/button.js";
import { send } from "../core/api.js";
import { go } from "../core/router.js";

const STORED = "signing in";
const redirectUri = `${location.origin}/`;

const stored = () => JSON.parse(sessionStorage.getItem(STORED) ?? "{}");

export const isBack = () => new URLSearchParams(location.search).has("state");

/** `more` is sent along with the provider's code, once the browser is back. */
async function leaveFor(providerId, more) {
  const [state, codeVerifier] = [randomKey(), randomKey() + randomKey()];
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(codeVerifier));
  const codeChallenge = btoa(String.fromCharCode(...new Uint8Array(digest)))
    .replaceAll("+", "-")
    .replaceAll("/", "_");
  const inputs = { path: { provider: providerId }, query: { codeChallenge, redirectUri, state } };
  const { authorizeUrl } = await send("GET /api/auth/providers/{provider}/authorize", inputs);
  sessionStorage.setItem(STORED, JSON.stringify({ state, hash: location.hash, providerId, codeVerifier, ...more }));
  location.assign(authorizeUrl);
}

/** Restores the address that the browser left from, and returns the fields that redeem the provider's code. */
export function comeBack() {
  const [answer, { state, hash, ...asked }] = [new URLSearchParams(location.search), stored()];
  sessionStorage.removeItem(STORED);
  history.replaceState(null, "", `/${hash ?? ""}`);
  if (hash) go(hash, { replace: true });
  if (!state || answer.get("state") !== state) throw new Error("This sign-in was not started here. Try again.");
  if (!answer.get("code")) throw new Error(`The provider did not sign you in: ${answer.get("error")}.`);
  return { ...asked, code: answer.get("code"), redirectUri };
}

/** The fragment of the page's address, or of the one that it left for a provider. */
export const wantedHash = () => (isBack() && stored().hash) || location.hash;

/** @param {Schemas["ProviderView"][]} providers */
export const providerButtons = (providers, more = () => ({})) =>
  providers
    .filter(({ type }) => type === "oidc")
    .map(({ providerId, label }) => button(`Continue with ${label}`, () => leaveFor(providerId, more())));

/** @param {Schemas["ProviderView"][]} providers */
export const takesPasswords = (providers) => providers.some(({ type }) => type !== "oidc");
