/** The screens that an invitation's link and a password-reset link lead to. */
import { Form } from "../components/form.js";
import { toastError } from "../components/toasts.js";
import { send } from "../core/api.js";
import { h } from "../core/dom.js";
import { EMAIL, NAME, door, passwordField } from "./door.js";
import { comeBack, isBack, providerButtons, takesPasswords, wantedHash } from "./provider.js";

const LINK = /^#\/(invite|reset)\/(.+)/;
const FOREVER = new Promise(() => {});

export const isLink = (hash) => LINK.test(hash);

/** A link needs no login, so its refusal must not be taken for a token that has expired. */
const anonymously = (body) => ({ body, anonymous: true });

/** The new page signs in with the refresh cookie, and the token leaves the browser's history. */
const done = () => (location.replace("/"), FOREVER);

async function invitation(token) {
  const accept = async (given) => send("POST /api/invitations/accept", anonymously({ ...given, token })).then(done);
  if (isBack()) await (async () => accept(comeBack()))().catch(toastError);
  const [offer, providers] = await Promise.all([
    send("POST /api/invitations/preview", anonymously({ token })),
    send("GET /api/auth/providers"),
  ]);
  const fields = [
    { ...EMAIL, value: offer.email, attributes: { readonly: true, autocomplete: "username" } },
    { ...NAME, value: offer.displayName },
    offer.needsCurrentPassword
      ? passwordField("The password that you already have on this server", false)
      : passwordField("Choose a password", true),
  ];
  const onsubmit = ({ displayName, password }) => accept({ displayName, password });
  return () =>
    door(
      `Join ${offer.organizationName}`,
      takesPasswords(providers) && Form({ fields, submit: "Join", onsubmit }),
      providerButtons(providers),
    );
}

async function reset(token) {
  const onsubmit = (given) => send("POST /api/auth/password-reset", anonymously({ ...given, token })).then(done);
  return () =>
    door(
      "Reset your password",
      Form({ fields: [passwordField("New password", true)], submit: "Set password", onsubmit }),
      h("a", { href: "/" }, "Sign in instead"),
    );
}

/** Resolves at once if the address is no link. Otherwise the page is loaded again once the link is used. */
export async function followLink(show) {
  const [, kind, token] = wantedHash().match(LINK) ?? [];
  if (!kind) return;
  addEventListener("hashchange", () => isLink(location.hash) || location.reload());
  const refused = (error) => () =>
    door("This link does not work", h("p", error.message), h("a", { href: "/" }, "Sign in"));
  const view = (kind === "invite" ? invitation : reset)(token);
  show(await view.catch((error) => (error.code === "LINK_INVALID" ? refused(error) : Promise.reject(error))));
  await FOREVER;
}
