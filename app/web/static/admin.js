// Progressive enhancements for the admin pages: live counts, job polling, upload status, and logging in again
// without losing a form.

import { createElement } from "./dom.js";

const COUNTS_POLL_INTERVAL_MS = 5000;
const JOB_POLL_INTERVAL_MS = 700;
const REQUEST_TIMEOUT_MS = 30_000;
const PENDING_JOB_STATES = ["queued", "running"];
const LOGIN_PATH = "/admin/login";
const SESSION_PATH = "/admin/session";
const NOT_SENT_MESSAGE = "The server could not be reached, so nothing was sent. Please try again.";

const sendRequest = (url, options = {}) =>
  fetch(url, { redirect: "manual", signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS), ...options });
const isRedirect = (response) => response.type === "opaqueredirect";
const parseBody = async (response) => new DOMParser().parseFromString(await response.text(), "text/html").body;

/** Fetch a page and return its body, or null after a redirect or an HTTP error. */
async function fetchPageBody(url) {
  const response = await sendRequest(url);
  return response.ok ? parseBody(response) : null;
}

/** Give `target` the children of `source`. Unchanged elements stay, with their focus and scroll position. */
function updateChildren(target, source) {
  const [oldNodes, newNodes] = [[...target.childNodes], [...source.childNodes]];
  if (oldNodes.length !== newNodes.length) return target.replaceChildren(...newNodes);
  for (const [index, oldNode] of oldNodes.entries()) {
    if (oldNode.cloneNode().isEqualNode(newNodes[index].cloneNode())) updateChildren(oldNode, newNodes[index]);
    else oldNode.replaceWith(newNodes[index]);
  }
}

/** Update a container from its `data-refresh-url`, unless the tab is hidden. */
async function refreshContainer(container) {
  if (document.hidden) return;
  const body = await fetchPageBody(container.dataset.refreshUrl).catch(() => null);
  if (body) updateChildren(container, body);
  document.getElementById("refresh-error").hidden = Boolean(body);
}

/** Show `message` at the end of `form`, instead of any earlier one. An empty message only removes that. */
function showFormError(form, message) {
  form.querySelector(".form-error")?.remove();
  if (message) form.append(createElement("p", { class: "mistake form-error", role: "alert" }, message));
}

/** Fetch the login page's card, whose form has a CSRF token for the browser's current cookie. */
const fetchLoginCard = async () => (await fetchPageBody(LOGIN_PATH)).querySelector("#login");

/** Post the credentials in `form`, and return an error message, or "" on success. */
async function submitLogin(form) {
  const body = new FormData(form);
  body.set("csrf_token", (await fetchLoginCard()).querySelector("[name=csrf_token]").value);
  const response = await sendRequest(LOGIN_PATH, { method: "POST", body });
  return isRedirect(response) ? "" : (await parseBody(response)).querySelector("#login .mistake").textContent;
}

/** Show the login form in a modal dialog, and return whether the researcher logged in. */
async function promptForLogin() {
  const card = await fetchLoginCard();
  const form = card.querySelector("form");
  const cancelButton = createElement("button", { type: "button", class: "quiet" }, "Cancel");
  const dialog = createElement("dialog", { "aria-label": "Log in" }, card);
  form.before(createElement("p", {}, "Your session has ended. Log in, and your form will be sent as you left it."));
  form.querySelector(".actions").append(cancelButton);
  cancelButton.addEventListener("click", () => dialog.close());
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const message = await submitLogin(form).catch(() => NOT_SENT_MESSAGE);
    form.elements.password.value = "";
    if (message) showFormError(form, message);
    else dialog.close("logged in");
  });
  document.body.append(dialog);
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve));
  dialog.remove();
  return dialog.returnValue === "logged in";
}

/** Update the page's CSRF tokens, after a login if necessary. Return false if the login was cancelled. */
async function renewSession(canPrompt) {
  const response = await sendRequest(SESSION_PATH);
  if (isRedirect(response)) return !canPrompt || ((await promptForLogin()) && renewSession(canPrompt));
  const { csrf_token: csrfToken } = await response.json();
  for (const input of document.querySelectorAll("[name=csrf_token]")) input.value = csrfToken;
  return true;
}

let submissionState = "idle";

/** Delay a POST form until the session is known to be valid, so that its fields and files are never lost. */
async function interceptSubmission(event) {
  const { target: form, submitter } = event;
  if (submissionState === "sending" || form.getAttribute("method") !== "post" || form.closest("#login")) return;
  event.preventDefault();
  event.stopImmediatePropagation(); // other listeners receive only the repeated event
  if (submissionState === "checking") return;
  submissionState = "checking";
  showFormError(form, "");
  try {
    if (!(await renewSession(!("noLogin" in form.dataset)))) return;
    submissionState = "sending";
    form.requestSubmit(submitter);
  } catch {
    showFormError(form, NOT_SENT_MESSAGE);
  } finally {
    submissionState = "idle";
  }
}

/** Poll this job page, and reload it when the job leaves `initialState`. Network errors are retried. */
async function reloadOnJobStateChange(initialState) {
  let state = initialState;
  while (state === initialState) {
    await new Promise((resolve) => setTimeout(resolve, JOB_POLL_INTERVAL_MS));
    state = await fetchPageBody(location.href).then(
      (body) => body?.querySelector("#job")?.dataset.state,
      () => initialState,
    );
  }
  location.replace(location.href);
}

document.addEventListener("submit", interceptSubmission, { capture: true });

const countsContainer = document.querySelector("[data-refresh-url]");
if (countsContainer) {
  setInterval(() => refreshContainer(countsContainer), COUNTS_POLL_INTERVAL_MS);
  document.addEventListener("visibilitychange", () => refreshContainer(countsContainer));
}

const jobState = document.getElementById("job")?.dataset.state;
if (PENDING_JOB_STATES.includes(jobState)) reloadOnJobStateChange(jobState);
