"""Drives headless Chromium through the DevTools protocol, over pipes."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

PROGRAM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
# Its sandbox cannot start in most containers, and it is given no way to look up a host.
OPTIONS = [
    "--headless",
    "--no-sandbox",
    "--disable-gpu",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--window-size=1300,900",
    "--remote-debugging-pipe",
]


class Browser:
    def __init__(self, program: str) -> None:
        self.profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        # Chromium reads descriptor 3 and writes 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", program, *OPTIONS]
        self.process = subprocess.Popen(
            [*command, f"--user-data-dir={self.profile.name}"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self.events: list[dict[str, Any]] = []
        self.session: dict[str, str] = {}
        self.calls = 0
        tab = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", targetId=tab["targetId"], flatten=True)
        for domain in ("Page", "Runtime", "Network"):
            self.call(f"{domain}.enable")

    def close(self) -> None:
        self.process.terminate()
        self.process.communicate()
        self.profile.cleanup()

    def receive(self) -> dict[str, Any]:
        assert self.process.stdout
        text = bytearray()
        while (byte := self.process.stdout.read(1)) != b"\0":
            assert byte, "the browser has gone"
            text += byte
        self.events.append(json.loads(text))
        return self.events[-1]

    def call(self, method: str, **parameters: Any) -> Any:
        assert self.process.stdin
        self.calls += 1
        request = {"id": self.calls, "method": method, "params": parameters, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        while (reply := self.receive()).get("id") != self.calls:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def seen(self, method: str) -> list[Any]:
        """The events of one kind since the page was opened."""
        return [event["params"] for event in self.events if event.get("method") == method]

    def open(self, page: Path) -> None:
        self.events.clear()
        self.call("Page.navigate", url=page.as_uri())
        while not self.seen("Page.frameNavigated") or self.value("document.readyState") != "complete":
            self.call("Page.getFrameTree")

    def value(self, expression: str) -> Any:
        """Evaluates it once the next frame has been drawn."""
        later = f"new Promise(requestAnimationFrame).then(() => {expression})"
        reply = self.call("Runtime.evaluate", expression=later, awaitPromise=True, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def texts(self, selector: str) -> Any:
        return self.value(f"[...document.querySelectorAll({selector!r})].map(each => each.textContent)")

    def press(self, *keys: str) -> None:
        for key in keys:
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key)

    def mouse(self, action: str, x: float, y: float, **more: Any) -> None:
        self.call("Input.dispatchMouseEvent", type=f"mouse{action}", x=x, y=y, **more)

    def drag(self, x: float, y: float, by: float) -> None:
        for action, at, buttons in (("Pressed", x, 1), ("Moved", x + by, 1), ("Released", x + by, 0)):
            self.mouse(action, at, y, button="left", buttons=buttons, clickCount=1)
