// Requests to the server. Each is retried until it succeeds or is rejected, and a banner is shown meanwhile.

import { getElement } from "./dom.js";
import { gettext } from "./messages.js";

// `sessionPath` is the URL of this tab's participant. The server rejects it once the cookie is another person's.
export const { address: sessionPath, studyPath, step, token: csrfToken, outboxToken } = getElement("step").dataset;

// The fixed rejection reasons of web/listener/api.py.
export const STALE_STEP = "out of step";
export const SUPERSEDED_TAB = "other tab";
export const NO_ROOM = "no room";

export const NOTICE_KEY = `notice ${sessionPath}`;

const OFFLINE_MESSAGE = gettext("The connection was lost. Trying again… Please keep this page open until it returns.");
const RETRYABLE_CLIENT_STATUSES = [408, 429];
const REQUEST_TIMEOUT_MS = 10_000;
const SOUND_TIMEOUT_MS = 30_000;
const UPLOAD_TIMEOUT_MS = 90_000;
const MIN_RETRY_DELAY_MS = 250;
const MAX_RETRY_DELAY_MS = 4000;
const failingRequests = new Set();

/** The server rejected a request with a 4xx status. The message is its reason. */
class RejectedRequestError extends Error {}

export function updateBanner(requestId, isFailing) {
  if (isFailing) failingRequests.add(requestId);
  else failingRequests.delete(requestId);
  const banner = getElement("connection");
  const message = failingRequests.size ? OFFLINE_MESSAGE : "";
  if (banner.textContent !== message) banner.textContent = message;
}

/** Wait with exponential backoff and jitter, or until the browser is back online. */
export function waitBeforeRetry(attempt) {
  const delayMs = Math.min(MIN_RETRY_DELAY_MS * 2 ** attempt, MAX_RETRY_DELAY_MS) * (0.5 + Math.random());
  return new Promise((resolve) => {
    setTimeout(resolve, delayMs);
    addEventListener("online", resolve, { once: true });
  });
}

/** Resolve with `readBody(response)`. Each retry extends the timeout, up to 6 times `timeoutMs`. */
async function fetchWithRetry(url, options, readBody, timeoutMs) {
  const requestId = Symbol(url);
  for (let attempt = 0; ; attempt++) {
    try {
      const signal = AbortSignal.timeout?.(timeoutMs * (1 + Math.min(attempt, 5)));
      const response = await fetch(url, { ...options, signal });
      const reason = response.ok ? undefined : (await response.json().catch(() => null))?.refused;
      if (response.status < 500 && (reason || !RETRYABLE_CLIENT_STATUSES.includes(response.status))) {
        if (!response.ok) throw new RejectedRequestError(reason);
        const body = await readBody(response);
        updateBanner(requestId, false);
        return body;
      }
    } catch (error) {
      if (error instanceof RejectedRequestError) {
        updateBanner(requestId, false);
        throw error;
      }
    }
    updateBanner(requestId, true);
    await waitBeforeRetry(attempt);
  }
}

/** Post JSON or a Blob to `url`, and resolve with the JSON reply. */
export function postRequest(url, headers, content) {
  const isBlob = content instanceof Blob;
  const options = {
    method: "POST",
    headers: { ...headers, "Content-Type": isBlob ? content.type : "application/json" },
    body: isBlob ? content : JSON.stringify(content),
    keepalive: !isBlob,
  };
  return fetchWithRetry(url, options, (response) => response.json(), isBlob ? UPLOAD_TIMEOUT_MS : REQUEST_TIMEOUT_MS);
}

/** Post `content` to `path`, relative to the session. */
export const postContent = (path, content = {}) =>
  postRequest(`${sessionPath}/${path}`, { "X-CSRF-Token": csrfToken }, content);

/** Download a sound of the trial at `position`, or the step's "sample", as an ArrayBuffer. */
export function fetchSound(position, soundIndex = 0) {
  const url = `${sessionPath}/sound/${step}/${position}${soundIndex ? `/${soundIndex}` : ""}`;
  return fetchWithRetry(url, {}, (response) => response.arrayBuffer(), SOUND_TIMEOUT_MS);
}

export const waitForServer = () => fetchWithRetry("/healthz", {}, (response) => response.text(), REQUEST_TIMEOUT_MS);

/** Navigate to the step that the server has stored for this listener. */
export async function loadCurrentStep() {
  await waitForServer();
  location.replace(sessionPath);
}

/** Load the current step, and show `message` on it. */
export function reloadWithNotice(message) {
  sessionStorage.setItem(NOTICE_KEY, message);
  return loadCurrentStep();
}
