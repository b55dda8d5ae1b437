// Play and response events that the server has not acknowledged.
//
// Each event is one IndexedDB record, so it outlives its tab and the browser. (localStorage reaches the disk
// seconds later, so a crash would lose it.) A record has its participant's outbox token, with which any later
// page can deliver it, and no recruiter id. It is deleted only after the server has reported its outcome.

import {
  csrfToken,
  outboxToken,
  postContent,
  postRequest,
  sessionPath,
  studyPath,
  updateBanner,
  waitBeforeRetry,
} from "./connection.js";
import { getElement } from "./dom.js";

const STORE_NAME = "events";
const RELEASE_OUTBOX_KEY = `outbox ${csrfToken}`; // where version 0.1.0 kept [type, content] pairs
const UNSAVED_KEY = `unsaved ${sessionPath}`;
const DEFERRAL_MS = 5000;
const tabEvents = new Map(); // key -> event; the only copy if IndexedDB is blocked or full
let lastRequest = Promise.resolve();
let deferral = null;

const databasePromise = new Promise((resolve, reject) => {
  const request = indexedDB.open("outbox");
  request.onupgradeneeded = () => request.result.createObjectStore(STORE_NAME, { keyPath: "key" });
  request.onsuccess = () => resolve(request.result);
  request.onerror = () => reject(request.error);
});

/** Commit the request that `createRequest(store)` returns, and resolve with its result, or null if it fails. */
async function runTransaction(mode, createRequest) {
  try {
    const transaction = (await databasePromise).transaction(STORE_NAME, mode);
    const request = createRequest(transaction.objectStore(STORE_NAME));
    transaction.commit?.(); // an implicit commit would be lost if the tab closed now
    return await new Promise((resolve) => {
      transaction.oncomplete = () => resolve(request.result);
      transaction.onabort = () => resolve(null);
    });
  } catch {
    return null;
  }
}

function storeEvent(type, content) {
  const { step, position, tab, plays } = content;
  const key = [sessionPath, step, position, tab, type, plays].join(" ");
  const event = { key, type, content, studyPath, sessionPath, outboxToken };
  tabEvents.set(key, event);
  runTransaction("readwrite", (store) => store.put(event));
  return event;
}

function removeEvent({ key }) {
  tabEvents.delete(key);
  runTransaction("readwrite", (store) => store.delete(key));
}

/** Resolve with the events of every participant and tab in this browser. */
async function listEvents() {
  const storedEvents = (await runTransaction("readonly", (store) => store.getAll())) ?? [];
  return [...tabEvents.values(), ...storedEvents.filter(({ key }) => !tabEvents.has(key))];
}

const isOwnEvent = (event) => event.sessionPath === sessionPath;

/** Deliver `event` to its own participant, whichever participant and tab are now active. */
async function recoverEvent(event) {
  const url = `${event.studyPath}/recover/${event.type}`;
  let reply;
  for (let attempt = 0; ; attempt++) {
    reply = await postRequest(url, { "X-Outbox-Token": event.outboxToken }, event.content).catch(() => null);
    const hasOutcome = typeof reply?.stored === "boolean"; // any other reply is from a proxy or a captive portal
    updateBanner(event, !hasOutcome);
    if (hasOutcome) break;
    await waitBeforeRetry(attempt);
  }
  if (event.type === "answer" && !reply.stored && isOwnEvent(event)) {
    getElement("unsaved").hidden = false;
    sessionStorage.setItem(UNSAVED_KEY, "true"); // a navigation usually follows
  }
  removeEvent(event);
}

/** Send an event after the earlier ones. It replaces a deferred event, because it includes the play count. */
export function sendEvent(type, content) {
  const event = storeEvent(type, content);
  clearTimeout(deferral?.timer);
  if (deferral && deferral.event.key !== event.key) removeEvent(deferral.event);
  deferral = null;
  const request = lastRequest.then(async () => {
    try {
      const reply = await postContent(type, content);
      removeEvent(event);
      return reply;
    } catch (error) {
      await recoverEvent(event);
      throw error;
    }
  });
  lastRequest = request.catch(() => {});
  return request;
}

/** Delay an event. A response usually follows the first play at once, so this saves one request per trial. */
export function deferEvent(type, content, onRejected) {
  const flushEvent = () => sendEvent(type, content).catch(onRejected);
  deferral = { event: storeEvent(type, content), flushEvent, timer: setTimeout(flushEvent, DEFERRAL_MS) };
}

/** Deliver this participant's events from all tabs, and resolve with whether they included a response. */
export async function flushOutbox() {
  const events = (await listEvents()).filter(isOwnEvent);
  await Promise.all(events.map(recoverEvent));
  return events.some(({ type }) => type === "answer");
}

for (const eventType of ["blur", "pagehide", "visibilitychange"]) {
  addEventListener(eventType, () => deferral?.flushEvent());
}

if (sessionStorage.getItem(UNSAVED_KEY)) {
  getElement("unsaved").hidden = false;
  sessionStorage.removeItem(UNSAVED_KEY);
}

for (const [type, content] of JSON.parse(sessionStorage.getItem(RELEASE_OUTBOX_KEY) ?? "[]")) storeEvent(type, content);
sessionStorage.removeItem(RELEASE_OUTBOX_KEY);

listEvents().then((events) => events.filter((event) => !isOwnEvent(event)).forEach(recoverEvent));

/** The result of `flushOutbox` for the events that were waiting when this page loaded. */
export const initialFlush = flushOutbox();
