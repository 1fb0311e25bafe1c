// Fills each <div data-calculator="NAME">. The sums repeat flakebook.arithmetic, and
// tests/site/test_calculators.py holds them to it.
(() => {
  const MOST_DRAWS = 1000; // the search runs on every keystroke
  const MOST_ATTEMPTS = 5;
  class Impossible extends Error {}

  // Wording

  const figure = (value) => value.toLocaleString("en-GB", { maximumSignificantDigits: 3 });
  const count = (value, noun) => `${figure(value)} ${noun}${figure(value) === "1" ? "" : "s"}`;
  const exact = (value, noun) => `${value.toLocaleString("en-GB")} ${noun}${value === 1 ? "" : "s"}`;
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

  // The calculators. Rates reach `solve` as fractions. `sensible` is where a rate can lie, which decides whether a
  // bare "0.9" must be 90%, or could as well be 0.9%.

  const rate = (label, value, sensible = [0, 0.99]) => ({ label, value: `${value}%`, sensible, min: 0, max: 100, per: 100 });
  const whole = (label, value, max) => ({ label, value, min: 1, max, per: 1 });

  const retries = {
    fields: {
      healthy: rate("Failure rate when healthy", 10),
      regressed: rate("Failure rate after a regression", 50, [0.02, 1]),
      target: rate("Red builds allowed", 0.5),
      attempts: { ...whole("Attempts to compare (optional)", "", 20), optional: true },
    },
    solve({ healthy, regressed, attempts, target }) {
      const needed = healthy <= target ? 1 : Math.ceil(Math.log(target) / Math.log(healthy) - 1e-9);
      const possible = Number.isFinite(needed);
      const risk = (n) => {
        const caught = power(regressed, n);
        const wait = caught < 1e-6 ? "over a million builds" : count(1 / caught, "build");
        return (
          `${exact(n, "attempt")}, the healthy test turns ${bold(percent(power(healthy, n)))} of builds red. ` +
          `The regressed test still passes ${bold(percent(unlessCertain(1 - caught, regressed === 0)))} of builds` +
          (caught ? `, and its first red takes ${bold(wait)} on average.` : ".")
        );
      };
      const marked = needed <= 20 && possible ? [needed] : [];
      const last = Math.max(8, ...marked);
      const line = (label, fails) => ({ label, points: range(1, last).map((n) => [n, fails ** n]) });
      const again = needed - 1;
      return {
        warnings: [
          regressed <= healthy && "The regressed rate should be above the healthy one. Both are failure rates.",
          healthy >= 0.5 && "A test that fails half the time or more is not healthy. Did you give its pass rate?",
          target > 0.05 && "Those red builds are for one test, and the red builds of many tests add up.",
          needed > MOST_ATTEMPTS && `More than ${MOST_ATTEMPTS} attempts would hide almost any regression. Fix the test, or quarantine it.`,
        ],
        paste: needed > 1 && needed <= MOST_ATTEMPTS && {
          "pytest, above the test. It needs pytest-rerunfailures": `import pytest_rerunfailures  # noqa: F401\n@pytest.mark.flaky(reruns=${again})`,
          "Vitest, as the argument after the test's name": `{ retry: ${again} }`,
          "Jest, at the top of the file": `jest.retryTimes(${again});`,
        },
        sentences: [
          possible
            ? `The test needs ${bold(exact(needed, "attempt"))}` +
              (needed > MOST_ATTEMPTS ? "." : `, so set <b>${again || "no"} ${again === 1 ? "retry" : "retries"}</b>.`)
            : `${bold("No number of attempts")} keeps red builds that rare.`,
          possible && `With ${risk(needed)}`,
          attempts && attempts !== needed && `For comparison, with ${risk(attempts)}`,
        ],
        plot: {
          x: { title: "Attempts", ticks: range(1, last).filter((n) => last <= 10 || n % 2), first: 1, last },
          y: "Builds that go red",
          lines: [line("healthy", healthy), line("regressed", regressed)],
          dots: marked.flatMap((n) => [[n, healthy ** n], [n, regressed ** n]]),
        },
      };
    },
  };

  const voting = {
    fields: {
      healthy: rate("Healthy pass rate", 90, [0.02, 1]),
      broken: rate("Broken pass rate", 50, [0.01, 0.99]),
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
        paste: {
          // pytest ignores an unknown marker, so alone it would make one call and pass. A missing fixture is an error.
          "pytest, above the test. It needs the plugin, and is an error without it":
            `@pytest.mark.k_of_n(k=${k}, n=${n})\n@pytest.mark.usefixtures("flakebook_k_of_n")`,
          "Vitest, as the argument after the test's name. Import it from flakebook/vitest": `kOfN({ k: ${k}, n: ${n} })`,
          "Jest, as the test's first line. Import it from flakebook/jest": `kOfN({ k: ${k}, n: ${n} });`,
        },
        sentences: [
          `The smallest vote is ${bold(`${k} of ${n}`)}.`,
          `It fails the healthy test in ${bold(percent(alarms))} of builds, and passes the broken one in ${bold(percent(misses))}.`,
          `For 3 of 5, those figures are ${bold(percent(atLeast(3, 5, 1 - healthy)))} and ${bold(percent(atLeast(3, 5, broken)))}.`,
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
        paste: allowed >= 0.0001 && allowed <= 0.5 && { "the gate, at the top of flakebook.toml": `chance_red = ${allowed}` },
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
      drop: rate("Drop in pass rate to detect", 5, [0.001, 0.99]),
      flips: rate("How often two trials disagree", 5),
    },
    solve({ tests, drop, flips }) {
      if (drop < 0.001) throw new Impossible("Choose a drop of at least 0.1%: no number of trials can detect a drop of zero.");
      const draws = (fall) => (7.8488797 * (flips + fall)) / fall ** 2 + 2 / fall;
      const trials = Math.ceil(draws(drop) / tests);
      // The same sum, solved for the drop.
      const seen = (n) => {
        const [size, linear] = [n * tests, 9.8488797];
        return Math.min((linear + Math.sqrt(linear ** 2 + 4 * size * 7.8488797 * flips)) / (2 * size), 1);
      };
      const last = 1 + 4 * Math.ceil(trials / 2);
      const counts = [...new Set(range(0, 100).map((i) => 1 + Math.round((i * (last - 1)) / 100)))];
      return {
        warnings: [
          flips > 0.5 && "Even a coin disagrees with itself only half the time.",
          trials > 50 && "That is a great many trials. Add tests, or look for a larger drop.",
        ],
        paste: { "the script below, saved as diff-sides.sh": `bash diff-sides.sh MODEL old-model new-model ${trials}` },
        sentences: [
          `Run ${bold(exact(trials, "trial"))} of each test on each side, which is ${bold(exact(2 * trials * tests, "call"))}.`,
          "If the drop is real, that detects it four times in five.",
        ],
        plot: {
          x: { title: "Trials on each side", ticks: range(0, 4).map((i) => 1 + (i * (last - 1)) / 4), first: 1, last },
          y: "Smallest drop detected",
          lines: [
            { label: "detected", points: counts.map((n) => [n, seen(n)]) },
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
    return `<svg viewBox="0 0 360 234" role="img" aria-label="${about} Dots mark your answer.">
      ${text(`${y} (dots: your answer)`, 0, 12, "start")}${grid.join("")}${curves.join("")}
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

  /** What it could mean. A bare rate of up to 1 is a percentage or a fraction, unless only one of those is sensible. */
  function readings(typed, field) {
    const value = parse(typed, field);
    if (field.per === 1 || !(value > 0 && value <= 1) || !/^[\d.,]+$/.test(typed.normalize("NFKC").trim())) return [value];
    const [both, [low, high]] = [[value, tidy(100 * value)], field.sensible];
    const sensible = both.filter((each) => tidy(each / 100) >= low && tidy(each / 100) <= high);
    return sensible.length === 1 ? sensible : both;
  }

  /** Each field's value. `notes` is told of every rate that was taken as a fraction. */
  function read(inputs, fields, notes) {
    const [wanted, problems] = [{}, []];
    const spelt = (value) => value.toLocaleString("en-GB", { maximumSignificantDigits: 12, useGrouping: false });
    for (const input of inputs) {
      const field = fields[input.name];
      const { label, min, max, per } = field;
      const [value, other] = readings(input.value, field);
      const choice = (each) => `<button data-field="${input.name}">${spelt(each)}%</button>`;
      let problem = "";
      if (other !== undefined) {
        problem = `In “${label}”, ${spelt(value)} could be a fraction or a percentage. Do you mean ${choice(other)} or ${choice(value)}?`;
      } else if (value >= min && value <= max) {
        wanted[input.name] = tidy(value / per);
        const typed = parse(input.value, field);
        if (value !== typed) notes.push(`In “${label}”, ${spelt(typed)} is read as ${spelt(value)}%.`);
      } else if (!field.optional || input.value.trim()) {
        problem = `“${label}” needs a ${per === 1 ? `whole number from ${min} to ${figure(max)}` : "rate from 0% to 100%"}.`;
      }
      input.setAttribute("aria-invalid", Boolean(problem));
      if (problem) problems.push(problem);
    }
    if (problems.length) throw new Impossible(problems[0]);
    return wanted;
  }

  function pasting([where, line]) {
    const row = document.createElement("div");
    row.innerHTML = `<span>For ${where}:</span><code></code><button aria-label="Copy the text for ${where}">Copy</button>`;
    const [, code, button] = row.children;
    code.textContent = line;
    code.style.whiteSpace = "pre-wrap"; // here and not in the styles, since a copy would lose its line breaks without it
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
      const notes = [];
      const paragraphs = (texts, kind) => texts.filter(Boolean).map((words) => `<p class="${kind}">${words}</p>`).join("");
      try {
        const wanted = read(inputs, fields, notes);
        const { sentences, warnings, paste, plot } = solve(wanted);
        answer.innerHTML = paragraphs(notes, "fb-note") + paragraphs(warnings, "fb-warning") + paragraphs(sentences, "fb-answer");
        picture.innerHTML = draw(plot);
        box.lastElementChild.append(...Object.entries(paste || {}).map(pasting));
      } catch (error) {
        if (!(error instanceof Impossible)) throw error;
        answer.innerHTML = paragraphs(notes, "fb-note") + paragraphs([error.message], "fb-impossible");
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
    // A phone's number pad has no % key, so the choice between two readings is a pair of buttons.
    answer.addEventListener("click", ({ target }) => {
      const input = inputs.find(({ name }) => name === target.dataset.field);
      if (!input) return;
      input.value = target.textContent;
      input.focus();
      keep();
    });
    box.addEventListener("keydown", ({ key, target }) => {
      const [step, field] = [{ ArrowUp: 1, ArrowDown: -1 }[key], fields[target.name]];
      const moved = field && tidy(readings(target.value, field)[0] + step);
      if (moved >= field?.min && moved <= field.max) {
        target.value = field.per === 1 ? moved : `${moved}%`;
        keep();
      }
    });
    addEventListener("pageshow", restore);
    addEventListener("popstate", restore);
    restore();
  }
})();
