// The page works without this. It adds the copy buttons, and keeps the free GPUs up to date.
"use strict";

for (const button of document.querySelectorAll(".copy button")) {
  const lines = button.previousElementSibling;
  button.hidden = false;
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(lines.textContent);
      button.textContent = "Copied";
    } catch {
      // Only a page on loopback or behind TLS may use the clipboard.
      getSelection().selectAllChildren(lines);
      button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), 2000);
  });
}

const live = document.getElementById("live");
const lost = document.getElementById("lost");

/** Keeps the reader's place in each table. */
function show(html) {
  const tables = () => [...live.querySelectorAll(".scroll")];
  const places = tables().map((table) => [table.scrollLeft, table === document.activeElement]);
  live.innerHTML = html;
  tables().forEach((table, index) => {
    const [left, focused] = places[index] ?? [0, false];
    table.scrollLeft = left;
    if (focused) table.focus({ preventScroll: true });
  });
}

async function refresh() {
  if (document.hidden) return;
  try {
    const reply = await fetch("live", { signal: AbortSignal.timeout(10000) });
    if (reply.ok) show(await reply.text());
    lost.hidden = reply.ok;
  } catch {
    lost.hidden = false;
  }
}

setInterval(refresh, 1000 * live.dataset.interval);
document.addEventListener("visibilitychange", refresh);
