// Runs on every page. It delivers the outbox, submits a form only when the server is reachable, and reloads the
// page if it may show an earlier step or an earlier participant. It also says why a control did nothing.

import { NOTICE_KEY, loadCurrentStep, sessionPath, studyPath, waitForServer } from "./connection.js";
import { findStatus, getElement, isEnabled } from "./dom.js";
import { gettext } from "./messages.js";
import { flushOutbox } from "./outbox.js";

const STALE_FORM_MESSAGE = gettext("That page was out of date, so it changed nothing. This is your current step.");

addEventListener("pageshow", (event) => event.persisted && location.reload());

function showNotice(message) {
  getElement("notice").textContent = message;
  getElement("notice").hidden = false;
}

const notice = location.hash === "#stale" ? STALE_FORM_MESSAGE : sessionStorage.getItem(NOTICE_KEY);
sessionStorage.removeItem(NOTICE_KEY);
if (notice) showNotice(notice);

// This runs in the capture phase, because a control's own handler may disable it.
document.addEventListener(
  "click",
  ({ target }) => {
    const reason = target.closest("[aria-disabled=true]")?.dataset.reason;
    if (reason) findStatus().textContent = reason;
  },
  true,
);

// A rejected form is the reply to a POST. This turns its history entry into a GET, which Back can load.
history.replaceState(null, "", sessionPath);

const sessionChannel = new BroadcastChannel(`session ${studyPath}`);
sessionChannel.onmessage = ({ data: activePath }) => activePath !== sessionPath && flushOutbox().then(loadCurrentStep);
sessionChannel.postMessage(sessionPath);

for (const form of document.querySelectorAll("form[method=post]")) {
  let state = "idle";
  form.addEventListener("submit", async (event) => {
    if (state === "submitting") return;
    event.preventDefault();
    if (state === "waiting") return showNotice(gettext("Waiting for the server. This page will continue by itself."));
    if (event.submitter && !isEnabled(event.submitter)) return;
    state = "waiting";
    await waitForServer();
    state = "submitting";
    form.requestSubmit(event.submitter);
    state = "idle";
  });
}
