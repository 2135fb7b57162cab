/** Charts. Each says in its label what it shows, for those who cannot see it. */
import { h } from "../core/dom.js";

/** @param {{ label: string, value: number }[]} bars */
export function barChart(title, bars, format) {
  const most = Math.max(...bars.map(({ value }) => value));
  const bar = ({ label, value }) =>
    h(".bar", { key: label, title: `${label}: ${format(value)}`, style: { "--share": most ? value / most : 0 } });
  const said = bars.filter(({ value }) => value).map(({ label, value }) => `${label}: ${format(value)}`);
  return h(
    ".chart",
    { role: "img", "aria-label": `${title}. ${said.join("; ")}` },
    h("small", format(most)),
    h(".bars", bars.map(bar)),
    h(".axis", h("small", bars[0].label), h("small", bars.at(-1)?.label)),
  );
}

/** The newest value is at the right, and there is room for `length` of them. */
export function linePlot(title, values, length) {
  const most = Math.max(...values, 10);
  const points = values.map((value, index) => `${length - values.length + index + 1},${38 - (value / most) * 36}`);
  const area = [`${length - values.length + 1},40`, ...points, `${length},40`];
  return h(
    "svg.plot",
    { viewBox: `1 0 ${length - 1} 40`, preserveAspectRatio: "none", role: "img", "aria-label": title },
    h("polygon", { points: area.join(" ") }),
    h("polyline", { points: points.join(" ") }),
  );
}

export const meter = (label, value, most) =>
  h("progress", { max: most, value: Math.min(value, most), class: value >= most && "bad", "aria-label": label });

export const figures = (values) =>
  h(
    "dl.figures",
    Object.entries(values).map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );
