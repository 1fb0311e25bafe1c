"""What the browser tests of the site and of the report share."""

from axe_playwright_python.sync_playwright import Axe


def listen(tab, address):
    """Keep what goes wrong in `tab.faults`: an error, or a request for anything outside `address`."""
    tab.faults = []
    tab.on("console", lambda message: message.type == "error" and tab.faults.append(message.text))
    tab.on("pageerror", lambda error: tab.faults.append(str(error)))
    tab.on(
        "request",
        lambda sent: sent.url.removeprefix("blob:").startswith(address) or tab.faults.append(sent.url),
    )


def serious(tab, rules=None):
    """What axe finds serious or critical, under all its rules or only those named."""
    if not tab.evaluate("'axe' in window"):
        tab.evaluate(Axe().axe_script)
    options = {"resultTypes": ["violations"]} | ({"runOnly": rules} if rules else {})
    found = tab.evaluate("options => axe.run(options)", options)["violations"]
    return [
        (rule["id"], [node["target"] for node in rule["nodes"][:3]], rule["nodes"][0]["failureSummary"])
        for rule in found
        if rule["impact"] in ("serious", "critical")
    ]
