/** The operator's screen: how far each read model and each webhook is behind the log. */
import { webhooksTable } from "../admin/webhooks.js";
import { figures } from "../components/chart.js";
import { empty, listing, loaded, page, section } from "../components/page.js";
import { all, isAdmin } from "../core/api.js";
import { component, h } from "../core/dom.js";
import { number } from "../core/format.js";
import { resource } from "../core/resource.js";
import { ReadModel, SAMPLES } from "./model.js";

const STALLED_MILLISECONDS = 5000;

export const main = () => Operations({});

const Operations = component((/** @type {{}} */ _, signal) => {
  /** @type {Map<string, number[]>} */
  const lags = new Map();
  /** When each read model was last seen to be up to date or to have moved, and where it was then. */
  const progress = new Map();
  const isStalled = (name) => Date.now() - progress.get(name).at > STALLED_MILLISECONDS;
  const models = resource(load, signal, { every: 1 });
  const webhooks = isAdmin() && resource(() => all("GET /api/webhooks"), signal, { every: 2 });

  /** A read model has a row for each of its builds. They are put oldest first, so the first is the one that serves. */
  async function load() {
    const rows = (await all("GET /api/ops/projections")).sort(
      (one, other) => (one.build ?? Infinity) - (other.build ?? Infinity),
    );
    const byName = [...Map.groupBy(rows, ({ name }) => name)].sort(([one], [other]) => one.localeCompare(other));
    for (const [name, [{ lag, position, state }]] of byName) {
      lags.set(name, [...(lags.get(name) ?? [lag]), lag].slice(-SAMPLES));
      if (!lag || state !== "live" || position !== progress.get(name)?.position)
        progress.set(name, { position, at: Date.now() });
    }
    return byName;
  }

  /** @param {Awaited<ReturnType<typeof load>>} found */
  const view = (found) => [
    found.some(([name]) => isStalled(name)) &&
      h(
        "p.notice.bad",
        { role: "alert" },
        "Some read models are behind and are not moving, so their lists do not load. Check that a worker is running.",
      ),
    figures({
      "Position of the log": number(found[0][1][0].head),
      "Most events behind": number(Math.max(...found.map(([, [serving]]) => serving.lag))),
      Halted: found.filter(([, builds]) => builds.some(({ state }) => state === "halted")).length,
      Rebuilding: found.filter(([, builds]) => builds.some(({ state }) => state === "building")).length,
    }),
    section(
      {
        title: "Read models",
        about: "Each plot is about the last minute of lag. The live one serves until its rebuild is ready.",
      },
      h(
        "ul.cards",
        found.map(([name, builds]) =>
          ReadModel({ key: name, name, builds, lags: lags.get(name) ?? [], isStalled: isStalled(name) }),
        ),
      ),
    ),
  ];

  return () =>
    page(
      { title: "Operations" },
      loaded(models, view),
      webhooks &&
        section(
          { title: "Webhooks", actions: h("a.button", { href: "#/admin/webhooks" }, "Manage") },
          listing(webhooks, empty("No webhooks", "Once an admin has made one, its backlog is here."), webhooksTable),
        ),
    );
});
