/** The screens that an invitation's link and a password-reset link lead to. */
import { data } from "./api.js";
import { field, form, h, report, tell } from "./dom.js";
import { comeBack, providerButtons, wantedHash } from "./signin.js";

const LINK = /^#\/(invite|reset)\/(.+)/;
const ACCEPT = "POST /api/invitations/accept";

export const isLink = (hash) => LINK.test(hash);

const send = (route, body) => data(route, { body, anonymous: true });

const password = (label, autocomplete) =>
  field(label, "password", { required: true, type: "password", minLength: 8, autocomplete });

async function invitation(token, done) {
  const answer = new URLSearchParams(location.search);
  const redeem = async () => send(ACCEPT, { ...comeBack(answer), token });
  if (answer.has("state")) await redeem().then(done, report);
  const [offer, providers] = await Promise.all([
    send("POST /api/invitations/preview", { token }),
    data("GET /api/auth/providers"),
  ]);
  const fields = [
    field("E-mail", "", { value: offer.email, readOnly: true, autocomplete: "username" }),
    field("Your name", "displayName", { required: true, value: offer.displayName ?? "", autocomplete: "name" }),
    offer.needsCurrentPassword
      ? password("The password that you already have on this server", "current-password")
      : password("Choose a password", "new-password"),
  ];
  const others = providerButtons(providers);
  const accept = (given) => send(ACCEPT, { ...given, token }).then(done);
  const byPassword = others.length < providers.length && form("form", fields, "Join", accept);
  return [h("h1", `Join ${offer.organizationName}`), byPassword, others];
}

function reset(token, done) {
  const submit = (given) => send("POST /api/auth/password-reset", { ...given, token }).then(done);
  return [
    h("h1", "Reset your password"),
    form("form", password("New password", "new-password"), "Set password", submit),
  ];
}

/** Resolves at once if the address is no link. Otherwise the page is loaded again once the link is used. */
export async function followLink(main) {
  const [, kind, token] = wantedHash().match(LINK) ?? [];
  if (!kind) return;
  const forever = new Promise(() => {});
  // The new page signs in with the refresh cookie, and the token leaves the browser's history.
  const done = () => (location.replace("/"), forever);
  let content;
  try {
    content = await (kind === "invite" ? invitation : reset)(token, done);
  } catch (error) {
    if (error.code !== "LINK_INVALID") throw error;
    content = [h("h1", "Invitation"), h("p", error.message), h("a", { href: "/" }, "Sign in")];
  }
  tell("connection");
  main.replaceChildren(h("section.door", content));
  [...main.querySelectorAll("input, button")].find((control) => !control.value)?.focus();
  await forever;
}
