/** One read model: its lag, its rebuild, and what to do if it has halted. */
import { button } from "../components/button.js";
import { linePlot, meter } from "../components/chart.js";
import { confirm } from "../components/dialog.js";
import { badge } from "../components/page.js";
import { send } from "../core/api.js";
import { component, h } from "../core/dom.js";
import { count, number } from "../core/format.js";

export const SAMPLES = 60;
const MODEL = "/api/ops/projections/{name}";
const BADGES = {
  live: badge("Live", "good"),
  building: badge("Building", "busy"),
  halted: badge("Halted", "bad"),
  missing: badge("Missing", "warn"),
};

/** @typedef {Schemas["ProjectionStatus"]} Build */

/** For each read model whose rebuild was asked for or seen here, the build that it is to replace. */
const replacing = new Map();

export const ReadModel = component(
  (/** @type {{ name: string, builds: Build[], lags: number[], isStalled: boolean }} */ props) => {
    const path = { name: props.name };

    async function rebuild() {
      const { build } = props.builds[0];
      await send(`POST ${MODEL}/rebuild`, { path });
      replacing.set(props.name, build ?? 0);
    }

    /** The outcome follows from the builds' numbers, so it is true even if no poll saw the rebuild under way. */
    function rebuildView() {
      const [serving, next] = props.builds;
      if (next) replacing.set(props.name, serving.build ?? 0);
      if (next?.state === "halted") return h("small.bad", { role: "status" }, "The rebuild has halted.");
      if (next)
        return [
          h("small", `Rebuilding: ${number(next.position)} of ${number(next.head)}`),
          meter(`Rebuild of ${props.name}`, next.position, next.head + 1),
        ];
      if (!replacing.has(props.name)) return null;
      if ((serving.build ?? 0) <= replacing.get(props.name))
        return h("small", { role: "status" }, "The rebuild is waiting for a worker.");
      return serving.state === "live" && h("small.good", { role: "status" }, "Rebuilt.");
    }

    /** @param {Build} build */
    function haltView({ error, haltedAt: position, state }) {
      const skip = (at) =>
        confirm(
          `Skip the event at position ${at}?`,
          `${props.name} then leaves it out for good, even when it is rebuilt. The event stays in the log.`,
          "Skip it",
          () => send(`POST ${MODEL}/skip`, { path, body: { position: at } }),
        );
      return [
        h("p.notice.bad", h("small.bad", position ? `It failed ${error}` : error)),
        state === "halted" &&
          h(
            ".actions",
            button("Retry", () => send(`POST ${MODEL}/retry`, { path }), {
              kind: "small",
              name: `Retry ${props.name}`,
            }),
            position && button("Skip the event", () => skip(position), { key: position, kind: "small" }),
          ),
      ];
    }

    return () => {
      const { name, builds, lags } = props;
      const [{ lag, state }, peak] = [builds[0], Math.max(...lags)];
      const faulty = builds.find(({ error }) => error);
      const summary = `${lag ? `${count(lag, "event")} behind` : "Up to date"}${peak > lag ? `, and at most ${number(peak)} behind` : ""}`;
      return h(
        "li.card.stack",
        { "aria-label": name },
        h(
          ".actions",
          h("h3.titled", name),
          props.isStalled ? badge("Stalled", "bad") : BADGES[state],
          button("Rebuild", rebuild, { kind: "small", name: `Rebuild ${name}` }),
        ),
        linePlot(`Lag of ${name}. ${summary}`, lags, SAMPLES),
        h("small", summary),
        rebuildView(),
        faulty && haltView(faulty),
      );
    };
  },
);
