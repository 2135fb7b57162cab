/** The icons, each a path on a grid of 24 by 24. */
import { h } from "../core/dom.js";

const RING = "M3 12a9 9 0 1 0 18 0a9 9 0 1 0-18 0";
const PATHS = {
  add: "M12 5v14M5 12h14",
  admin: "M4 7h9M17 7h3M4 17h3M11 17h9M13 7a2 2 0 1 0 4 0a2 2 0 1 0-4 0M7 17a2 2 0 1 0 4 0a2 2 0 1 0-4 0",
  agent: "M6 8h12a2 2 0 0 1 2 2v7a2 2 0 0 1-2 2H6a2 2 0 0 1-2-2v-7a2 2 0 0 1 2-2M12 8V4M9 13v1M15 13v1",
  attach: "M16 7v9a4 4 0 0 1-8 0V6a2.5 2.5 0 0 1 5 0v10",
  audit: "M12 3l8 3v6c0 4-3 7-8 9c-5-2-8-5-8-9V6zM8.5 12l2.5 2.5l4.5-5",
  back: "M15 5l-7 7l7 7",
  bell: "M5 17h14l-2-3v-4a5 5 0 0 0-10 0v4zM10 20h4",
  browse: `${RING}M15.5 8.5l-2 5l-5 2l2-5z`,
  channel: "M10 4L8 20M16 4l-2 16M5 9h15M4 15h15",
  chat: "M6 4h12a2 2 0 0 1 2 2v9a2 2 0 0 1-2 2h-8l-4 4v-4a2 2 0 0 1-2-2V6a2 2 0 0 1 2-2",
  check: "M5 12.5l4.5 4.5L19 7",
  close: "M6 6l12 12M18 6L6 18",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  delete: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
  down: "M12 5v14M6 13l6 6l6-6",
  download: "M12 4v11M7 10l5 5l5-5M5 20h14",
  edit: "M4 20l1-4L16 5l3 3L8 19zM14 7l3 3",
  file: "M6 3h8l4 4v14H6zM14 3v4h4",
  folder: "M3 6h6l2 2h10v11H3z",
  fork: "M12 21v-7L6 9V3M12 14l6-5V3",
  history: `${RING}M12 7v5l3 2`,
  home: "M4 11l8-7l8 7v9h-5v-6H9v6H4z",
  info: `${RING}M12 11v5M12 8v.01`,
  link: "M9.5 14.5l5-5M11 7l1.5-1.5a4.2 4.2 0 0 1 6 6L17 13M13 17l-1.5 1.5a4.2 4.2 0 0 1-6-6L7 11",
  lock: "M6 11h12v9H6zM8.5 11V8a3.5 3.5 0 0 1 7 0v3",
  menu: "M4 7h16M4 12h16M4 17h16",
  operations: "M3 12h4l3-7l4 14l3-7h4",
  people: "M6 8a3 3 0 1 0 6 0a3 3 0 1 0-6 0M3 20a6 6 0 0 1 12 0M15 5a3 3 0 0 1 0 6M18 15a6 6 0 0 1 3 5",
  react: `${RING}M9 10v.01M15 10v.01M8.5 14.5a4.5 4.5 0 0 0 7 0`,
  reply: "M9 6l-5 5l5 5M4 11h10a6 6 0 0 1 6 6v1",
  revert: "M8 4L4 8l4 4M4 8h10a6 6 0 0 1 0 12H9",
  search: "M4 11a7 7 0 1 0 14 0a7 7 0 1 0-14 0M16 16l4 4",
  send: "M12 19V5M6 11l6-6l6 6",
  sessions: "M3 5h18v14H3zM7 10l3 2l-3 2M12 15h4",
  stop: "M7 7h10v10H7z",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export const icon = (name) =>
  h("svg.glyph", { viewBox: "0 0 24 24", "aria-hidden": true }, h("path", { d: PATHS[name] }));
