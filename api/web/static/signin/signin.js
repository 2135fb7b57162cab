/** The first owner, and signing in by password or through a provider. */
import { Form, Input } from "../components/form.js";
import { toastError } from "../components/toasts.js";
import { client, send } from "../core/api.js";
import { h } from "../core/dom.js";
import { go } from "../core/router.js";
import { EMAIL, NAME, door, passwordField } from "./door.js";
import { comeBack, isBack, providerButtons, takesPasswords } from "./provider.js";

const SETUP = "#/setup/";

/** Resolves once someone has signed in. */
export async function signIn(show) {
  const redeem = async () => client.login.signIn(comeBack());
  if (isBack() && (await redeem().catch(toastError))) return;
  const [{ needed }, providers] = await Promise.all([send("GET /api/auth/bootstrap"), send("GET /api/auth/providers")]);
  let bootstrapToken = "";

  function takeToken() {
    if (!location.hash.startsWith(SETUP)) return;
    bootstrapToken = decodeURIComponent(location.hash.slice(SETUP.length));
    go("#/chat", { replace: true });
  }
  takeToken();
  addEventListener("hashchange", takeToken);

  const token = () =>
    Input({
      field: { name: "bootstrapToken", label: "Bootstrap token", hint: "The server printed it when it started." },
      value: bootstrapToken,
      onchange: (typed) => (bootstrapToken = typed.trim()),
    });

  await new Promise((resolve) => {
    const onsubmit = async (given) =>
      resolve(await (needed ? client.login.createOwner({ ...given, bootstrapToken }) : client.login.signIn(given)));
    const fields = [needed && NAME, EMAIL, passwordField("Password", needed)];
    show(() =>
      door(
        needed ? "Welcome. Who owns this server?" : "Sign in",
        sessionStorage.getItem("signed out") && h("p.notice", "Your login has ended. Sign in to go on."),
        needed && token(),
        takesPasswords(providers) && Form({ fields, submit: needed ? "Create the owner" : "Sign in", onsubmit }),
        providerButtons(providers, () => ({ bootstrapToken: bootstrapToken || undefined })),
        !needed &&
          takesPasswords(providers) &&
          h("small", "Forgotten your password? An admin can give you a link to reset it."),
      ),
    );
  });
}
