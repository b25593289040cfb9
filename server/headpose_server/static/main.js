// Joins the service's messages to the page.

import { DepthView } from "./depth.js";
import { HeadView } from "./head.js";
import {
  keepConnected, readPicture, rememberToken, request, takeTokenFromAddress,
} from "./link.js";
import { Trace } from "./trace.js";

const STATES = {
  tracking: { tone: "good", title: "Tracking" },
  searching: { tone: "act", title: "Looking for a head" },
  too_close: { tone: "act", title: "Move back", advice: "You are too close for the camera." },
  no_camera: { tone: "bad", title: "No camera", advice: "No frames are arriving." },
  warming: { tone: "waiting", title: "Warming up", advice: "The first start takes a while." },
  offline: { tone: "bad", title: "Reconnecting", advice: "Is headpose serve running?" },
  locked: { tone: "act", title: "Token needed", advice: "It is printed where the service runs." },
};
const REFERENCES = {
  recentred: "relative to your neutral pose",
  screen: "relative to the screen",
  camera: "relative to the camera",
};
const STATUS_MS = 1000;
const RATE_WINDOW_MS = 2000;
const LONGEST_STEP_MS = 300;

const element = (id) => document.getElementById(id);
const depthView = new DepthView(element("depth"));
const headView = new HeadView(element("head"));
const angles = new Trace(element("angles"), { ranges: [15, 30, 45, 60, 90, 180], digits: 1 });
const position = new Trace(element("position"), {
  ranges: [25, 50, 100, 150, 250, 500, 1000, 2500], digits: 0, aboutMean: true,
});

let state = "warming";
let status = null;
let isLocked = false;
let roundTripMs = 0;
let lastMessage = 0;
let recent = [];
const clock = { ms: 0, timestamp: NaN, received: performance.now() };
let followed = { id: null, reference: "camera", pose: null };
let headCount = 0;
let isAdjusting = false;
let isDrawPending = false;

function setText(id, text) {
  if (element(id).textContent !== text) element(id).textContent = text;
}

function follow(heads, now) {
  const distance = (head) => Math.hypot(...head.position_mm);
  const head = heads.find(({ id }) => id === followed.id)
    ?? [...heads].sort((a, b) => distance(a) - distance(b))[0];
  if (head) {
    const reference = ["recentred", "screen"].find((key) => key in head) ?? "camera";
    if (reference !== followed.reference) [angles, position].forEach((trace) => trace.clear());
    followed = { id: head.id, reference, pose: head[reference] ?? head };
  }
  const pose = head && followed.pose;
  angles.add(now, pose ? [pose.yaw_deg, pose.pitch_deg, pose.roll_deg] : null);
  position.add(now, pose ? pose.position_mm : null);
  headCount = heads.length;
}

/** Go by capture times, which network jitter leaves alone, except where they jump. */
function advanceClock(timestamp) {
  const received = performance.now();
  const step = 1000 * (timestamp - clock.timestamp);
  clock.ms += step > 0 && step < LONGEST_STEP_MS ? step : received - clock.received;
  Object.assign(clock, { timestamp, received });
}

function show({ state: next, heads = [], frame = null, timestamp = NaN, processing_ms: ms }) {
  state = next;
  advanceClock(timestamp);
  follow(heads, clock.ms);
  recent = recent.filter(({ time }) => time > clock.ms - RATE_WINDOW_MS);
  if (frame !== null) recent.push({ time: clock.ms, ms });
  if (isDrawPending) return;
  isDrawPending = true;
  requestAnimationFrame(draw);
}

function draw() {
  isDrawPending = false;
  const shown = isLocked ? "locked" : state;
  const { tone, title, advice } = STATES[shown] ?? { tone: "act", title: shown };
  setText("state", headCount > 1 ? `${title} ${headCount} heads` : title);
  element("state").dataset.tone = tone;
  element("notice").hidden = !advice;
  element("token-form").hidden = !isLocked;
  setText("notice-title", title);
  setText("notice-text", (shown === "no_camera" && status?.problem) || advice || "");
  setText("reference", headView.isSupported ? REFERENCES[followed.reference] : "needs WebGL 2");
  element("recentre").disabled = !headCount;
  element("head").classList.toggle("lost", !headCount);
  angles.draw(clock.ms);
  position.draw(clock.ms);
  const rest = followed.reference === "recentred" ? [0, 0, 0] : position.mean;
  const { quaternion = [0, 0, 0, 1], position_mm: place = rest } = followed.pose ?? {};
  headView.draw(quaternion, place.map((mm, axis) => (headCount ? mm - rest[axis] : 0)));
}

function showFigures() {
  const isLive = recent.length > 1 && state !== "offline";
  const seconds = isLive && (recent.at(-1).time - recent[0].time) / 1000;
  const processing = recent.map(({ ms }) => ms).sort((a, b) => a - b)[recent.length >> 1];
  setText("rate", seconds ? ((recent.length - 1) / seconds).toFixed(0) : "–");
  setText("latency", isLive ? (processing + roundTripMs / 2).toFixed(1) : "–");
}

function showSmoothing() {
  const amount = Number(element("smoothing").value);
  setText("smoothing-value", amount ? amount.toFixed(1) : "off");
}

async function refreshStatus() {
  const reply = await request("status");
  isLocked = reply.status === 401;
  status = reply.ok ? await reply.json() : null;
  element("smoothing").disabled = !status;
  if (!status) return;
  // The browser's own timing leaves out the wait for this page's drawing.
  const timing = performance.getEntriesByName(reply.url).at(-1);
  if (timing) roundTripMs = timing.responseStart - timing.requestStart;
  performance.clearResourceTimings();
  setText("source", `${status.source} · ${status.mode}`);
  element("undo").hidden = !status.recentred;
  if (!isAdjusting) element("smoothing").value = status.smoothing;
  showSmoothing();
  if (headView.needsMesh && state !== "warming") {
    headView.setMesh(await (await request("viewer/head.json")).json());
  }
}

async function pollStatus() {
  try {
    if (!document.hidden) await refreshStatus();
  } catch {
    // After a change of network, a websocket can stay open and silent for minutes.
    const isSilent = performance.now() - lastMessage > STATUS_MS;
    if (isSilent) connections.forEach((drop) => drop());
  }
  showFigures();
  if (!headCount) show({ state });
  setTimeout(pollStatus, STATUS_MS);
}

function command(...parts) {
  // A failure shows as the state, once the connection drops.
  return request(...parts).then(refreshStatus).catch(() => {});
}

takeTokenFromAddress();
addEventListener("hashchange", takeTokenFromAddress);

const askForPicture = (socket) => socket.send(String(depthView.wantedSide));
const connections = [
  keepConnected("ws/pose", {
    open: () => show({ state: "warming" }),
    close: () => show({ state: "offline" }),
    message(text) {
      lastMessage = performance.now();
      show(JSON.parse(text));
    },
  }),
  keepConnected("ws/viewer", {
    open: askForPicture,
    close: () => depthView.clear(),
    // A hidden page gets no animation frames, and so stops asking.
    message: (buffer, socket) => requestAnimationFrame(() => {
      if (socket.readyState !== WebSocket.OPEN) return;
      depthView.draw(readPicture(buffer), element("mirror").checked);
      askForPicture(socket);
    }),
  }),
];

element("recentre").onclick = () => command("recentre", "POST");
element("undo").onclick = () => command("recentre", "DELETE");
element("smoothing").oninput = () => {
  isAdjusting = true;
  showSmoothing();
};
element("smoothing").onchange = async ({ target }) => {
  await command("smoothing", "PUT", { smoothing: Number(target.value) });
  isAdjusting = false;
};
element("token-form").onsubmit = (event) => {
  event.preventDefault();
  rememberToken(element("token").value);
  element("token").value = "";
};
pollStatus();
