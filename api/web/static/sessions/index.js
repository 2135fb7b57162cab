import { notFound } from "../components/page.js";
import { address } from "../core/router.js";
import { Changes } from "./changes.js";
import { SessionList, overview } from "./list.js";
import { Models } from "./models.js";
import { Projects } from "./projects.js";
import { Servers } from "./servers.js";
import { Session } from "./session.js";

export const sidebar = () => SessionList({});

export function main() {
  const [, place, part] = address.path;
  if (!place) return overview();
  const Settings = new Map(Object.entries({ models: Models, projects: Projects, servers: Servers })).get(place);
  if (Settings) return Settings({});
  if (part) return part === "changes" ? Changes({ key: place, id: place }) : notFound();
  return Session({ key: place, id: place });
}
