// Copy buttons, and the site's address in links and commands.

function readyCode(within) {
  if (site !== written) {
    for (const link of within.querySelectorAll(`a[href^="${written}"]`)) link.href = link.getAttribute("href").replace(written, site);
    for (const code of within.querySelectorAll(".code code")) code.textContent = code.textContent.replaceAll(written, site);
  }
  for (const block of within.querySelectorAll(".code")) {
    const button = make("button", {}, "Copy");
    button.onclick = async () => {
      const code = $("code", block);
      try {
        await navigator.clipboard.writeText(code.textContent);
        button.textContent = "Copied";
      } catch {
        getSelection().selectAllChildren(code); // a page served without TLS has no clipboard
        button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
      }
      say(button.textContent);
      setTimeout(() => (button.textContent = "Copy"), 2000);
    };
    block.prepend(button);
  }
}

readyCode(document);
