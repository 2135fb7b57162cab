/** The browser's notifications, for alerts that come while the console is out of sight. */
import { alertLink, alertSentence } from "../chat/links.js";
import { button } from "../components/button.js";
import { toast } from "../components/toasts.js";
import { go } from "../core/router.js";
import { onFrame } from "../core/workspace.js";

const SETTING = "notifications";

const areOn = () => localStorage.getItem(SETTING) === "on" && globalThis.Notification?.permission === "granted";

async function toggle() {
  if (areOn()) return localStorage.removeItem(SETTING);
  if ((await Notification.requestPermission()) === "granted") localStorage.setItem(SETTING, "on");
  else toast("Your browser blocks notifications from this site. Allow them in its settings.", { isError: true });
}

export const notificationsButton = () =>
  "Notification" in globalThis && button(areOn() ? "Stop notifying me" : "Notify me", toggle, { icon: "bell" });

export function notifyOfAlerts(signal) {
  onFrame(({ event, data }) => {
    if (event !== "alert.created" || !areOn() || document.hasFocus()) return;
    try {
      // The tag makes one notification of those from several tabs. No text is in it, since a locked screen shows it.
      const notification = new Notification(alertSentence(data), { tag: data.id });
      notification.onclick = () => (focus(), go(alertLink(data)), notification.close());
    } catch {
      // A phone's browser may allow notifications only from a service worker.
    }
  }, signal);
}
