import { icon } from "../components/icon.js";
import { navLink, notFound } from "../components/page.js";
import { h } from "../core/dom.js";
import { address } from "../core/router.js";
import { History } from "./history.js";
import { Holds } from "./holds.js";
import { Investigation } from "./investigation.js";
import { Log } from "./log.js";
import { Proofs } from "./proofs.js";
import { Retention } from "./retention.js";

export const sidebar = () => [
  navLink("audit", { exact: true }, icon("history"), h("span.name", "Revision log")),
  navLink("audit/proofs", {}, icon("audit"), h("span.name", "Proofs")),
  navLink("audit/holds", {}, icon("lock"), h("span.name", "Legal holds")),
  navLink("audit/retention", {}, icon("delete"), h("span.name", "Retention")),
];

export function main() {
  const [, place, first, second] = address.path;
  if (!place) return Log({});
  if (place === "history" && second) return History({ key: second, resourceType: first, resourceId: second });
  if (place === "holds") return first ? Investigation({ key: first, holdId: first }) : Holds({});
  if (place === "proofs") return Proofs({});
  return place === "retention" ? Retention({}) : notFound();
}
