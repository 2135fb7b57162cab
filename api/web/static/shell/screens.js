/** The screens, and who is offered each. A screen's folder is loaded when it is first opened. */
import { isAdmin, isAuditor, me } from "../core/api.js";

/**
 * @typedef {object} Screen
 * @property {string} label
 * @property {import("../components/icon.js").IconName} icon
 * @property {() => boolean} isOffered
 * @property {() => Promise<{ sidebar?: () => any, main: () => any }>} load
 */

/** @type {Record<string, Screen>} */
export const SCREENS = {
  chat: { label: "Chat", icon: "chat", isOffered: () => true, load: () => import("../chat/index.js") },
  sessions: {
    label: "Sessions",
    icon: "sessions",
    isOffered: () => me().superAdmin,
    load: () => import("../sessions/index.js"),
  },
  audit: { label: "Audit", icon: "audit", isOffered: isAuditor, load: () => import("../audit/index.js") },
  admin: { label: "Admin", icon: "admin", isOffered: isAdmin, load: () => import("../admin/index.js") },
  operations: {
    label: "Operations",
    icon: "operations",
    isOffered: () => me().superAdmin,
    load: () => import("../operations/index.js"),
  },
  account: { label: "Account", icon: "people", isOffered: () => true, load: () => import("../account/index.js") },
};

export const offeredScreens = () => Object.entries(SCREENS).filter(([, screen]) => screen.isOffered());
