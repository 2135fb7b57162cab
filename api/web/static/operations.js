/** Each read model's lag over the last minute, and rebuilding one. */
import { data, refresher } from "./api.js";
import { button, h } from "./dom.js";

const SAMPLES = 60;

function svg(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

function card(name) {
  const [lags, summary, rebuilding, line] = [[], h("small"), h("small"), svg("polyline", {})];
  const [progress, problem] = [h("progress", { ariaLabel: `Rebuild of ${name}` }), h("p.bad")];
  const plot = svg("svg", {
    viewBox: `0 -5 ${SAMPLES - 1} 110`,
    preserveAspectRatio: "none",
    role: "img",
    "aria-label": `Lag of ${name}`,
  });
  const order = (what) => () => data(`POST /api/ops/projections/{name}/${what}`, { path: { name } });
  const retry = button("Retry", order("retry"));
  const rebuild = async () => {
    await order("rebuild")();
    rebuilding.textContent = `A rebuild was asked for at ${new Date().toLocaleTimeString()}.`;
  };
  plot.append(line);

  function update(rows) {
    const building = rows.find(({ state }) => state === "building");
    const { lag, state } = rows.find((row) => row !== building) ?? building;
    if (lags.push(lag) > SAMPLES) lags.shift();
    const peak = Math.max(...lags);
    line.setAttribute(
      "points",
      lags.map((one, index) => `${SAMPLES - lags.length + index},${100 - (100 * one) / Math.max(peak, 100)}`).join(" "),
    );
    summary.textContent = `${state}, ${lag.toLocaleString()} behind; peak ${peak.toLocaleString()}`;
    Object.assign(progress, { hidden: !building, max: building?.head || 1, value: building?.position ?? 0 });
    if (building)
      rebuilding.textContent = `Rebuilding: ${building.position.toLocaleString()} of ${building.head.toLocaleString()}`;
    else if (rebuilding.textContent.startsWith("Rebuilding")) rebuilding.textContent = "Rebuilt.";
    problem.textContent = rows.find(({ error }) => error)?.error ?? "";
    problem.hidden = retry.hidden = !problem.textContent;
  }

  return {
    update,
    element: h(
      "li.card",
      h(".row", h("strong", name), retry, button("Rebuild", rebuild)),
      plot,
      summary,
      progress,
      rebuilding,
      problem,
    ),
  };
}

export function operations(signal) {
  const [cards, list] = [new Map(), h("ul.plots")];

  const refresh = refresher(async () => {
    const rows = await data("GET /api/ops/projections", { signal, attempts: 1 });
    for (const name of new Set(rows.map((row) => row.name))) {
      if (!cards.has(name)) list.append(cards.set(name, card(name)).get(name).element);
      cards.get(name).update(rows.filter((row) => row.name === name));
    }
  }, signal);

  const timer = setInterval(refresh, 1000);
  signal.addEventListener("abort", () => clearInterval(timer));
  refresh();
  return [
    h(
      "section",
      h("h1", "Read models"),
      h(
        "p.quiet",
        "How many events each has been behind the log over the last minute. A rebuild runs beside the live one, and clients notice nothing.",
      ),
      list,
    ),
  ];
}
