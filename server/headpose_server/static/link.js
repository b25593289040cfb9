// Talking to the service: the token, requests, and websockets that reconnect.

const RETRY_MS = 1000;

export function rememberToken(token) {
  // Anything else is not part of a token, and would make a header invalid.
  sessionStorage.setItem("token", token.replace(/[^!-~]/g, ""));
}

/** Move a token out of the address bar, where it would be seen and shared. */
export function takeTokenFromAddress() {
  const parameters = [location.hash, location.search].map((s) => new URLSearchParams(s.slice(1)));
  const token = parameters.map((each) => each.get("token")).find(Boolean);
  if (token) {
    rememberToken(token);
    history.replaceState(null, "", location.pathname);
  }
}

export function request(path, method = "GET", content = undefined) {
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const body = content && JSON.stringify(content);
  return fetch(path, { method, headers, body, signal: AbortSignal.timeout(5000) });
}

/** Returns a function that drops the connection, for one that has died without saying so. */
export function keepConnected(path, handlers) {
  let socket;
  function connect() {
    const url = new URL(path, location.href);
    url.protocol = url.protocol.replace("http", "ws");
    const token = sessionStorage.getItem("token");
    if (token) url.searchParams.set("token", token);
    socket = new WebSocket(url);
    socket.binaryType = "arraybuffer";
    socket.onopen = ({ target }) => handlers.open?.(target);
    socket.onmessage = ({ data, target }) => handlers.message(data, target);
    socket.onclose = drop;
  }
  function drop() {
    if (!socket) return;
    socket.onmessage = socket.onclose = null;
    socket.close();
    socket = null;
    handlers.close();
    setTimeout(connect, RETRY_MS);
  }
  connect();
  return drop;
}

export function readPicture(buffer) {
  const length = new DataView(buffer).getUint32(0, true);
  const header = JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, 4, length)));
  return { ...header, depth: new Uint16Array(buffer, 4 + length) };
}
