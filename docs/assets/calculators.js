// Fills each <div data-calculator="NAME">. The sums repeat flakebook.arithmetic, and
// tests/site/test_calculators.py holds them to it.
(() => {
  const MOST_DRAWS = 1000; // the search runs on every keystroke
  const MOST_ATTEMPTS = 5;
  class Impossible extends Error {}

  // Wording

  const figure = (value) => value.toLocaleString("en-GB", { maximumSignificantDigits: 3 });
  const count = (value, noun) => `${figure(value)} ${noun}${figure(value) === "1" ? "" : "s"}`;
  const bold = (text) => `<strong>${text}</strong>`;

  function percent(chance) {
    if (chance > 0 && chance < 1e-6) return "under 0.0001%";
    if (chance > 0.999 && chance < 1) return "over 99.9%";
    return `${figure(100 * chance)}%`;
  }

  // Arithmetic

  const range = (first, last) => Array.from({ length: last - first + 1 }, (_, i) => first + i);
  // Drops rounding noise, so that 1 - 0.95 meets a target of 0.05.
  const tidy = (chance) => Number(chance.toPrecision(12));
  // These two keep a chance that is merely extreme from rounding to "never" or "always".
  const power = (rate, times) => (rate > 0 ? Math.max(rate ** times, Number.MIN_VALUE) : 0);
  const unlessCertain = (chance, certain) => (certain ? 1 : Math.min(chance, 1 - Number.EPSILON));

  const logFactorial = [0];
  for (const n of range(1, MOST_DRAWS)) logFactorial.push(logFactorial[n - 1] + Math.log(n));

  function atLeast(k, n, chance) {
    if (k > n || chance === 0) return 0;
    if (chance === 1) return 1;
    const [yes, no] = [Math.log(chance), Math.log1p(-chance)];
    let sum = 0;
    for (let i = k; i <= n; i++) {
      sum += Math.exp(logFactorial[n] - logFactorial[i] - logFactorial[n - i] + i * yes + (n - i) * no);
    }
    return sum;
  }

  function smallestVote({ healthy, broken, alarm, miss }) {
    if (healthy <= broken) throw new Impossible("The healthy pass rate must be above the broken one.");
    if (alarm === 1 || miss === 1) throw new Impossible("Allow under 100% of each error, or any result would do.");
    if (alarm === 0 && healthy < 1) throw new Impossible("Allow some false alarms: a test that can fail can lose any vote.");
    if (miss === 0 && broken > 0) throw new Impossible("Allow some misses: a test that can pass can win any vote.");
    // The fewest passes that keep the miss rate never fall as draws are added.
    for (let n = 1, k = 1; n <= MOST_DRAWS; n++) {
      while (tidy(atLeast(k, n, broken)) > miss) k++;
      if (k > n) continue;
      const alarms = tidy(atLeast(n - k + 1, n, 1 - healthy));
      if (alarms <= alarm) return { k, n, alarms };
    }
    throw new Impossible(
      `No vote of up to ${figure(MOST_DRAWS)} draws tells these rates apart. ` +
        "Lower the broken pass rate, or allow more false alarms or misses.",
    );
  }

  // The calculators. Rates are typed as percentages, and reach `solve` as fractions.

  const rate = (label, value) => ({ label: `${label}&nbsp;(%)`, value, min: 0, max: 100, per: 100 });
  const whole = (label, value, max) => ({ label, value, min: 1, max, per: 1 });

  const retries = {
    fields: {
      healthy: rate("Healthy failure rate", 10),
      regressed: rate("Regressed failure rate", 50),
      attempts: whole("Attempts (retries + 1)", 3, 20),
      target: rate("Target for reds", 0.5),
    },
    solve({ healthy, regressed, attempts, target }) {
      const caught = power(regressed, attempts);
      const hidden = unlessCertain(1 - caught, regressed === 0);
      const wait = caught < 1e-6 ? "over a million builds" : count(1 / caught, "build");
      const needed = healthy <= target ? 1 : Math.ceil(Math.log(target) / Math.log(healthy) - 1e-9);
      const last = Math.max(8, attempts);
      const line = (label, fails) => ({ label, points: range(1, last).map((n) => [n, fails ** n]) });
      const retries = `${(needed - 1).toLocaleString("en-GB")} ${needed === 2 ? "retry" : "retries"}`;
      const lines = { pytest: `@pytest.mark.flaky(reruns=${needed - 1})`, Vitest: `{ retry: ${needed - 1} }` };
      return {
        warnings: [
          regressed <= healthy && "The regressed rate should be above the healthy one. Both are failure rates.",
          healthy >= 0.5 && "A test that fails half the time or more is not healthy. Did you give its pass rate?",
          target > 0.05 && "That target is for one test, and the reds of many tests add up.",
          needed > MOST_ATTEMPTS && `More than ${MOST_ATTEMPTS} attempts would hide almost any regression. Fix the test, or quarantine it.`,
        ],
        paste: needed > 1 && needed <= MOST_ATTEMPTS && lines,
        sentences: [
          `With ${count(attempts, "attempt")}, the healthy test turns ${bold(percent(power(healthy, attempts)))} of builds red.`,
          `The regressed test still passes ${bold(percent(hidden))} of builds` +
            (caught ? `, and its first red takes ${bold(wait)} on average.` : "."),
          Number.isFinite(needed)
            ? `Your target needs ${bold(`${needed.toLocaleString("en-GB")} attempt${needed === 1 ? "" : "s"}`)}` +
              (needed > MOST_ATTEMPTS ? "." : `, so set <b>${needed === 1 ? "no retries" : retries}</b>.`)
            : `${bold("No number of attempts")} meets your target.`,
        ],
        plot: {
          x: { title: "Attempts", ticks: range(1, last).filter((n) => last <= 10 || n % 2), first: 1, last },
          y: "Builds that go red",
          lines: [line("healthy", healthy), line("regressed", regressed)],
          dots: [[attempts, healthy ** attempts], [attempts, caught]],
        },
      };
    },
  };

  const voting = {
    fields: {
      healthy: rate("Healthy pass rate", 90),
      broken: rate("Broken pass rate", 50),
      alarm: rate("False alarms allowed", 1),
      miss: rate("Misses allowed", 5),
    },
    solve(wanted) {
      const { healthy, broken } = wanted;
      const { k, n, alarms } = smallestVote(wanted);
      const misses = atLeast(k, n, broken);
      const line = (needed, draws) => ({
        label: `${needed} of ${draws}`,
        points: range(0, 200).map((i) => [i / 2, atLeast(needed, draws, i / 200)]),
      });
      return {
        warnings: [
          healthy < 0.5 && "A test that passes under half the time is not healthy. Did you give its failure rate?",
          Math.max(wanted.alarm, wanted.miss) > 0.25 && "A vote that may be wrong that often tells you little.",
          n > 40 && `That is up to ${figure(n)} calls in every build. Catch a larger drop, or allow more misses.`,
        ],
        paste: { pytest: `@pytest.mark.k_of_n(k=${k}, n=${n})`, Vitest: `kOfN({ k: ${k}, n: ${n} })` },
        sentences: [
          `The smallest vote is ${bold(`${k} of ${n}`)}.`,
          `It has ${bold(percent(alarms))} false alarms and ${bold(percent(misses))} misses.`,
          `3 of 5 has ${bold(percent(atLeast(3, 5, 1 - healthy)))} and ${bold(percent(atLeast(3, 5, broken)))}.`,
        ],
        plot: {
          x: { title: "Pass rate of one draw (%)", ticks: [0, 25, 50, 75, 100], first: 0, last: 100 },
          y: "Builds that go green",
          lines: [line(k, n), line(3, 5)],
          dots: [[100 * broken, misses], [100 * healthy, 1 - alarms]],
        },
      };
    },
  };

  const budget = {
    fields: {
      tests: whole("Tests that can flake", 200, 100000),
      fails: rate("Flake rate of each", 1),
      attempts: whole("Attempts (retries + 1)", 1, 20),
      allowed: rate("Red builds allowed", 5),
    },
    solve({ tests, fails, attempts, allowed }) {
      const red = (size) => size && unlessCertain(-Math.expm1(size * Math.log1p(-power(fails, attempts))), fails === 1);
      const each = (-Math.expm1(Math.log1p(-allowed) / tests)) ** (1 / attempts);
      const last = 4 * Math.ceil(tests / 2);
      const sizes = [...new Set(range(0, 100).map((i) => Math.round((i * last) / 100)))];
      return {
        warnings: [
          fails >= 0.5 && "Tests that fail half the time or more are not flaky. Did you give their pass rate?",
          attempts > MOST_ATTEMPTS && `More than ${MOST_ATTEMPTS} attempts would hide almost any regression.`,
          allowed > 0.25 && "With that many reds by chance, nobody will believe a red build.",
        ],
        paste: allowed > 0 && allowed < 1 && { "the gate": `flakebook baseline reports/ --chance-red ${allowed}` },
        sentences: [
          `Chance turns ${bold(percent(red(tests)))} of builds red, ` +
            `which is ${bold(tidy(red(tests)) <= allowed ? "within" : "over")} the budget.`,
          `The budget lets each test fail ${bold(percent(each))} of attempts.`,
        ],
        plot: {
          x: { title: "Tests that can flake", ticks: range(0, 4).map((i) => (i * last) / 4), first: 0, last },
          y: "Builds that go red",
          lines: [
            { label: "by chance", points: sizes.map((size) => [size, red(size)]) },
            { label: "budget", points: [[0, allowed], [last, allowed]] },
          ],
          dots: [[tests, red(tests)]],
        },
      };
    },
  };

  const diff = {
    fields: {
      tests: whole("Tests", 100, 100000),
      drop: rate("Drop to see, in pass rate", 5),
      flips: rate("Two trials disagree", 5),
    },
    solve({ tests, drop, flips }) {
      if (drop < 0.001) throw new Impossible("Choose a drop of at least 0.1%: no number of trials can show none.");
      const draws = (fall) => (7.8488797 * (flips + fall)) / fall ** 2 + 2 / fall;
      const trials = Math.ceil(draws(drop) / tests);
      // The same sum, solved for the drop.
      const seen = (n) => {
        const [size, linear] = [n * tests, 9.8488797];
        return Math.min((linear + Math.sqrt(linear ** 2 + 4 * size * 7.8488797 * flips)) / (2 * size), 1);
      };
      const last = 1 + 4 * Math.ceil(trials / 2);
      const counts = [...new Set(range(0, 100).map((i) => 1 + Math.round((i * (last - 1)) / 100)))];
      const exact = (value, noun) => `${value.toLocaleString("en-GB")} ${noun}${value === 1 ? "" : "s"}`;
      return {
        warnings: [
          flips > 0.5 && "Even a coin disagrees with itself only half the time.",
          trials > 50 && "That is a great many trials. Add tests, or look for a larger drop.",
        ],
        paste: { "the script below": `bash diff-sides.sh MODEL old-model new-model ${trials}` },
        sentences: [
          `Run ${bold(exact(trials, "trial"))} of each test on each side, which is ${bold(exact(2 * trials * tests, "call"))}.`,
          "That shows the drop four times in five.",
        ],
        plot: {
          x: { title: "Trials a side", ticks: range(0, 4).map((i) => 1 + (i * (last - 1)) / 4), first: 1, last },
          y: "Smallest drop shown",
          lines: [
            { label: "shown", points: counts.map((n) => [n, seen(n)]) },
            { label: "your drop", points: [[1, drop], [last, drop]] },
          ],
          dots: [[trials, seen(trials)]],
        },
      };
    },
  };

  // The page. Only numbers that were worked out here go into the markup, never what was typed.

  function draw({ x, y, lines, dots }) {
    const [left, right, top, bottom] = [44, 334, 44, 194];
    const across = (value) => (left + ((right - left) * (value - x.first)) / (x.last - x.first)).toFixed(1);
    const highest = Math.max(...lines.flatMap(({ points }) => points.map(([, chance]) => chance)));
    const ceiling = [0.01, 0.02, 0.04, 0.1, 0.2, 0.4, 0.6].find((chance) => chance >= highest) ?? 1;
    const up = (chance) => (bottom - ((bottom - top) * chance) / ceiling).toFixed(1);
    const text = (words, px, py, anchor) => `<text x="${px}" y="${py}" text-anchor="${anchor}">${words}</text>`;
    const grid = [0, ceiling / 2, ceiling].map(
      (chance) =>
        `<path class="fb-grid" d="M${left} ${up(chance)}H${right}"/>` +
        text(percent(chance), left - 8, Number(up(chance)) + 4, "end"),
    );
    // The lines go wherever the inputs send them, so their labels stay above the plot.
    const curves = lines.map(
      ({ label, points }, i) =>
        `<g class="fb-line-${i}"><polyline points="${points.map(([at, chance]) => `${across(at)},${up(chance)}`).join(" ")}"/>` +
        `<path d="M${left + 120 * i} 28h22"/>${text(label, left + 120 * i + 28, 32, "start")}</g>`,
    );
    const about = `${y}, against ${x.title.toLowerCase()}: ${lines.map(({ label }) => label).join(" and ")}.`;
    return `<svg viewBox="0 0 360 234" role="img" aria-label="${about} Dots mark your numbers.">
      ${text(`${y} (dots: your numbers)`, 0, 12, "start")}${grid.join("")}${curves.join("")}
      ${dots.map(([at, chance]) => `<circle cx="${across(at)}" cy="${up(chance)}" r="4"/>`).join("")}
      ${x.ticks.map((at) => text(at.toLocaleString("en-GB"), across(at), bottom + 17, "middle")).join("")}
      ${text(x.title, (left + right) / 2, bottom + 35, "middle")}</svg>`;
  }

  /** What was typed, as a number. A rate may be "8.5", "8,5 %" or "1 in 12", and a count "1,200". NaN if it is unclear. */
  function parse(typed, { per }) {
    const text = typed.normalize("NFKC").trim().toLowerCase();
    if (per === 1) return /^(\d+|[1-9]\d{0,2}([, ]\d{3})+)$/.test(text) ? Number(text.replace(/\D/g, "")) : NaN;
    const [, part, whole] = /^(\d+) *(?:\/|in|of) *(\d+)$/.exec(text) ?? [];
    if (whole) return (100 * part) / whole;
    return /^(\d+[.,]?\d*|[.,]\d+) *%?$/.test(text) ? parseFloat(text.replace(",", ".")) : NaN;
  }

  function read(inputs, fields) {
    const values = inputs.map((input) => parse(input.value, fields[input.name]));
    const valid = inputs.map(({ name }, i) => values[i] >= fields[name].min && values[i] <= fields[name].max);
    inputs.forEach((input, i) => input.setAttribute("aria-invalid", !valid[i]));
    if (valid.includes(false)) {
      const { label, min, max, per } = fields[inputs[valid.indexOf(false)].name];
      throw new Impossible(`“${label}” needs a ${per === 1 ? "whole " : ""}number from ${min} to ${figure(max)}.`);
    }
    return Object.fromEntries(inputs.map(({ name }, i) => [name, tidy(values[i] / fields[name].per)]));
  }

  function pasting([where, line]) {
    const row = document.createElement("div");
    row.innerHTML = `<span>For ${where}</span><code></code><button aria-label="Copy the line for ${where}">Copy</button>`;
    const [, code, button] = row.children;
    code.textContent = line;
    button.onclick = () => {
      getSelection().selectAllChildren(code);
      if (document.execCommand("copy")) button.textContent = "Copied";
    };
    return row;
  }

  for (const box of document.querySelectorAll("[data-calculator]")) {
    const kind = box.dataset.calculator;
    const { fields, solve } = { retries, voting, budget, diff }[kind];
    // Plain text, since a browser's own number field drops a comma without a word.
    const labels = Object.entries(fields).map(
      ([name, { label, per }]) =>
        `<label>${label}<input name="${name}" inputmode="${per === 1 ? "numeric" : "decimal"}" autocomplete="off"></label>`,
    );
    box.innerHTML = `<div class="fb-inputs">${labels.join("")}</div>
      <div class="fb-result"><div role="status" aria-live="polite" aria-atomic="true"></div><div class="fb-plot"></div></div>
      <div class="fb-paste"></div>`;
    const [answer, picture] = box.querySelector(".fb-result").children;
    const inputs = [...box.querySelectorAll("input")];

    const update = () => {
      box.lastElementChild.replaceChildren();
      try {
        const wanted = read(inputs, fields);
        const { sentences, warnings, paste, plot } = solve(wanted);
        const rates = Object.keys(fields).filter((name) => fields[name].per === 100).map((name) => wanted[name]);
        if (rates.some(Boolean) && rates.every((each) => each < 0.01)) warnings.unshift("Rates are percentages here, so 0.5 is one in 200.");
        answer.innerHTML =
          warnings.filter(Boolean).map((words) => `<p class="fb-warning">${words}</p>`).join("") +
          sentences.map((sentence) => `<p>${sentence}</p>`).join("");
        picture.innerHTML = draw(plot);
        box.lastElementChild.append(...Object.entries(paste || {}).map(pasting));
      } catch (error) {
        if (!(error instanceof Impossible)) throw error;
        answer.innerHTML = `<p class="fb-impossible">${error.message}</p>`;
        picture.replaceChildren();
      }
    };
    // The address is the only state, so a shared link, a reload and Back all show the same fields and answer.
    const restore = () => {
      const kept = new URLSearchParams(location.search);
      for (const input of inputs) input.value = kept.get(`${kind}.${input.name}`) ?? fields[input.name].value;
      update();
    };
    const keep = () => {
      const address = new URL(location);
      for (const input of inputs) address.searchParams.set(`${kind}.${input.name}`, input.value);
      address.hash = box.previousElementSibling?.id || address.hash;
      history.replaceState(history.state, "", address);
      update();
    };
    box.addEventListener("input", keep);
    box.addEventListener("keydown", ({ key, target }) => {
      const [step, field] = [{ ArrowUp: 1, ArrowDown: -1 }[key], fields[target.name]];
      const moved = field && tidy(parse(target.value, field) + step);
      if (moved >= field?.min && moved <= field.max) {
        target.value = moved;
        keep();
      }
    });
    addEventListener("pageshow", restore);
    addEventListener("popstate", restore);
    restore();
  }
})();
