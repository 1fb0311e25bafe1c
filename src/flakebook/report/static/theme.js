// Light or dark. The choice is kept where the guide's site keeps its own, so each follows the other's switch.

const PALETTE = `${new URL(".", location).pathname}.__palette`;
const system = matchMedia("(prefers-color-scheme: dark)");
const themeButton = $("#theme");

function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  themeButton.textContent = dark ? "Light" : "Dark";
  themeButton.ariaLabel = `Switch to ${dark ? "light" : "dark"}`;
}

function followTheme() {
  let scheme;
  try {
    scheme = JSON.parse(localStorage.getItem(PALETTE))?.color.scheme;
  } catch {} // a sandboxed page has no storage
  setTheme(scheme ? scheme === "slate" : system.matches);
}

themeButton.onclick = () => {
  const dark = document.documentElement.dataset.theme !== "dark";
  setTheme(dark);
  const media = `(prefers-color-scheme: ${dark ? "dark" : "light"})`;
  const color = { media, scheme: dark ? "slate" : "default", primary: "custom", accent: "custom" };
  try {
    localStorage.setItem(PALETTE, JSON.stringify({ index: +dark, color }));
  } catch {}
};
themeButton.hidden = false;
system.onchange = followTheme;
addEventListener("storage", followTheme);
addEventListener("pageshow", followTheme);
followTheme();
