/** One's own name, address and password. */
import { saveBundle } from "../audit/downloads.js";
import { button } from "../components/button.js";
import { ask } from "../components/dialog.js";
import { Form } from "../components/form.js";
import { facts, page, section } from "../components/page.js";
import { toast } from "../components/toasts.js";
import { client, me, send } from "../core/api.js";
import { download } from "../core/files.js";
import { capital } from "../core/format.js";
import { notificationsButton } from "../shell/notifications.js";
import { EMAIL, NAME, passwordField } from "../signin/door.js";

const CURRENT = passwordField("Your present password", false, "currentPassword");

async function rename({ displayName, handle }) {
  client.login.me = await send("PATCH /api/auth/me", { body: { displayName, handle: handle ?? undefined } });
  toast("Saved.");
}

const changeEmail = () =>
  ask({
    title: "Change your e-mail address",
    fields: [{ ...EMAIL, label: "New address" }, CURRENT],
    submit: "Change",
    onsubmit: async (body) => (client.login.me = await send("POST /api/auth/email", { body })),
  });

const changePassword = () =>
  ask({
    title: "Change your password",
    text: "Your other logins then end.",
    fields: [CURRENT, passwordField("New password", true, "newPassword")],
    submit: "Change",
    onsubmit: (body) =>
      send("POST /api/auth/password", { body }).then(() => void toast("Your password has been changed.")),
  });

const ownData = () => saveBundle("my-data", (name) => download(name, "GET /api/auth/me/bundle"));

export function profile() {
  const { displayName, handle, email, roleIds, superAdmin } = me();
  const hasPassword = client.login.me?.auth.providerType !== "oidc";
  const fields = [
    { ...NAME, value: displayName },
    { name: "handle", label: "Handle", value: handle, hint: "People mention you with @ and this." },
  ];
  return page(
    { title: "Profile" },
    section({ title: "Name" }, Form({ fields, submit: "Save", onsubmit: rename })),
    section(
      {
        title: "Signing in",
        actions: hasPassword && [button("Change e-mail", changeEmail), button("Change password", changePassword)],
      },
      facts({
        "E-mail": email,
        Role: `${capital(roleIds.join(", "))}${superAdmin ? ", and super admin" : ""}`,
        Through: !hasPassword && "An identity provider",
      }),
    ),
    section({
      title: "Notifications",
      about: "This browser can tell you of an alert while the console is open in the background.",
      actions: notificationsButton(),
    }),
    section({
      title: "Your data",
      about: "A zip of what you have written and done here.",
      actions: button("Download", ownData, { icon: "download" }),
    }),
  );
}
