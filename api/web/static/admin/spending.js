/** What models have cost, the budget, and the prices that costs follow from. */
import { button } from "../components/button.js";
import { barChart, figures, meter } from "../components/chart.js";
import { ask } from "../components/dialog.js";
import { Filters } from "../components/filters.js";
import { empty, listing, loaded, page, section, table, titled } from "../components/page.js";
import { send } from "../core/api.js";
import { component, h } from "../core/dom.js";
import { cost, count, number } from "../core/format.js";
import { paged, resource } from "../core/resource.js";
import { address } from "../core/router.js";
import { nameOf } from "../core/workspace.js";

const DAY_MILLISECONDS = 86_400_000;
const GROUPS = { model: "Model", agent: "Agent", actor: "Person", provider: "Provider" };
const PERIODS = { month: "this month", day: "today", total: "in all" };

// The ledger counts whole days of UTC.
const shortDate = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", timeZone: "UTC" }).format;

const Usage = component((/** @type {{ days: number, groupBy: keyof typeof GROUPS }} */ { days, groupBy }, signal) => {
  const dates = Array.from({ length: days }, (_, index) =>
    new Date(Date.now() - (days - 1 - index) * DAY_MILLISECONDS).toISOString().slice(0, 10),
  );
  const summary = (by) => send("GET /api/ledger/tokens/summary", { query: { from: dates[0], groupBy: by } });
  const found = resource(() => Promise.all([summary("day"), summary(groupBy)]), signal);
  const nameFor = (key) =>
    groupBy === "agent"
      ? nameOf(key, key ? "A deleted agent" : "Coding sessions")
      : groupBy === "actor"
        ? nameOf(key, "No one")
        : key;

  /** @param {Schemas["Summary"][]} summaries */
  function view([{ calls, unpricedCalls, totalTokens, totalEstimatedCost, breakdowns }, grouped]) {
    if (!calls) return empty("No model was called in this period", "What agents and sessions use will be here.");
    const [measure, format] = totalEstimatedCost
      ? ["totalEstimatedCost", cost]
      : ["totalTokens", (value) => count(value, "token")];
    const bars = dates.map((day) => ({
      label: shortDate(new Date(day)),
      value: breakdowns.find(({ key }) => key === day)?.[measure] ?? 0,
    }));
    const title = `${totalEstimatedCost ? "Cost" : "Tokens"} for each day, in UTC`;
    return [
      figures({ Cost: cost(totalEstimatedCost), Tokens: number(totalTokens), Calls: number(calls) }),
      unpricedCalls > 0 &&
        h("p.notice.warn", `The cost leaves out ${count(unpricedCalls, "call")} to models that had no price.`),
      h("h2", title),
      barChart(title, bars, format),
      table(
        grouped.breakdowns.toSorted((one, other) => other[measure] - one[measure]),
        {
          [GROUPS[groupBy]]: ({ key }) => h("strong", nameFor(key)),
          Calls: (row) => number(row.calls),
          Tokens: (row) => number(row.totalTokens),
          Cost: (row) => cost(row.totalEstimatedCost),
        },
        ({ key }) => key ?? "none",
      ),
    ];
  }

  return () => loaded(found, view);
});

/** @param {Schemas["BudgetView"] | null | undefined} old */
const editBudget = (old) =>
  ask({
    title: "The budget",
    text: "Leave both limits empty to have no budget.",
    fields: [
      {
        name: "costLimit",
        label: "Most cost",
        type: "number",
        value: old?.costLimit,
        attributes: { step: "any", min: 0 },
        hint: "A budget that stops calls also refuses models that have no price.",
      },
      { name: "tokenLimit", label: "Most tokens", type: "number", value: old?.tokenLimit },
      {
        name: "period",
        label: "For",
        type: "select",
        value: old?.period,
        options: [
          ["month", "Each month"],
          ["day", "Each day"],
          ["total", "All time"],
        ],
      },
      {
        name: "mode",
        label: "Once it is spent",
        type: "select",
        value: old?.mode,
        options: [
          ["stop", "Stop calling models"],
          ["warn", "Only record that in the log"],
        ],
      },
    ],
    submit: "Save budget",
    onsubmit: (body) => send("PUT /api/ledger/budget", { body }),
  });

/** @param {Schemas["BudgetView"] | null} budget */
function budgetView(budget) {
  if (!budget) return empty("There is no budget", "Set one, and no agent can spend past it.");
  const { costLimit, costUsed, tokenLimit, tokensUsed, period, exceeded, mode } = budget;
  return [
    exceeded &&
      h("p.notice.bad", mode === "warn" ? "The budget is spent." : "The budget is spent, so no model is called."),
    costLimit !== null && [
      h("p", `A cost of ${cost(costUsed)} out of ${cost(costLimit)} ${PERIODS[period]}`),
      meter("Cost", costUsed, costLimit),
    ],
    tokenLimit !== null && [
      h("p", `${number(tokensUsed)} of ${count(tokenLimit, "token")} ${PERIODS[period]}`),
      meter("Tokens", tokensUsed, tokenLimit),
    ],
  ];
}

/** @param {Schemas["PriceView"]} [old] */
function editPrice(old) {
  /** @returns {Field} */
  const price = (name, label, required) => ({
    name,
    label,
    type: "number",
    required,
    value: old?.[name],
    attributes: { step: "any", min: 0 },
  });
  return ask({
    title: old ? `The price of ${old.model}` : "New price",
    text: "Prices are for a million tokens, all in one currency of your choice. They apply to calls from now on.",
    fields: [
      !old && { name: "model", label: "Model", required: true },
      price("inputPerMillion", "Input", true),
      price("outputPerMillion", "Output", true),
      price("cacheReadPerMillion", "Reading the cache", false),
      price("cacheWritePerMillion", "Writing the cache", false),
    ],
    submit: "Save price",
    onsubmit: (given) =>
      send("POST /api/ledger/tokens/pricing", { body: { model: old?.model, provider: old?.provider, ...given } }),
  });
}

export const Spending = component((/** @type {{}} */ _, signal) => {
  const budget = resource(() => send("GET /api/ledger/budget"), signal);
  const prices = paged("GET /api/ledger/tokens/pricing", {}, signal);
  /** @type {Fields} */
  const fields = [
    {
      name: "days",
      label: "Period",
      type: "select",
      options: [
        ["", "The last 30 days"],
        ["7", "The last 7 days"],
        ["90", "The last 90 days"],
      ],
    },
    {
      name: "by",
      label: "Broken down by",
      type: "select",
      options: Object.entries(GROUPS).map(([key, name]) => [key === "model" ? "" : key, name]),
    },
  ];
  return () => {
    const { days = "", by = "model" } = address.query;
    return page(
      { title: "Spending" },
      Filters({ fields }),
      Usage({
        key: `${days} ${by}`,
        days: { 7: 7, 90: 90 }[days] ?? 30,
        groupBy: /** @type {keyof typeof GROUPS} */ (by),
      }),
      section(
        {
          title: "Budget",
          actions: budget.value !== undefined && button("Set the budget", () => editBudget(budget.value)),
        },
        loaded(budget, budgetView),
      ),
      section(
        { title: "Prices", about: "For a million tokens", actions: button("New price", () => editPrice()) },
        listing(prices, empty("No prices", "Give each model its price, so that its calls have a cost."), (rows) =>
          table(
            rows,
            {
              Model: ({ model, provider }) => titled(model, provider !== "*" && provider),
              Input: ({ inputPerMillion }) => cost(inputPerMillion),
              Output: ({ outputPerMillion }) => cost(outputPerMillion),
              "": (one) => button("Edit", () => editPrice(one), { kind: "small" }),
            },
            ({ provider, model }) => `${provider} ${model}`,
          ),
        ),
      ),
    );
  };
});
