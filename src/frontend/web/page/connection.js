// The socket to hpd. It connects again by itself, and then hpd tells everything anew.

/** @typedef {"connecting" | "open" | "lost" | "ended"} LinkState */
/** @typedef {{resolve: (result: any) => void, reject: (error: Error) => void}} Pending */

/** In milliseconds. hpd sends something every two seconds. */
const [SILENCE, RETRY] = [12000, 1000];
/** Further reads wait, since hpd refuses too many at once. */
const MAX_READS = 24;

/** @type {WebSocket | null} */
let socket = null;
let [lastId, reading] = [0, 0];
/** @type {Map<number, Pending>} */
const pending = new Map();
/** @type {(() => void)[]} */
const waiting = [];

/** @param {(news: News) => void} onNews @param {(link: LinkState) => void} onLink */
export function connect(onNews, onLink) {
  const own = new WebSocket(new URL("socket", import.meta.url).href.replace("http", "ws"));
  /** @param {LinkState} link */
  const close = (link) => {
    own.onopen = own.onmessage = own.onclose = socket = null;
    clearTimeout(watchdog);
    own.close();
    onLink(link);
    pending.forEach(({ reject }) => reject(new Error("the connection to hpd is lost")));
    pending.clear();
    if (link === "lost") setTimeout(() => connect(onNews, onLink), RETRY);
  };
  let watchdog = setTimeout(close, SILENCE, "lost");
  own.onclose = () => close("lost");
  own.onopen = () => {
    socket = own;
    onLink("open");
  };
  own.onmessage = ({ data }) => {
    clearTimeout(watchdog);
    watchdog = setTimeout(close, SILENCE, "lost");
    const { news, id, result, error } = JSON.parse(data);
    if (news) onNews(news);
    else if (error === undefined) pending.get(id)?.resolve(result);
    else pending.get(id)?.reject(new Error(error));
    pending.delete(id);
    if (news?.hasEnded) close("ended");
  };
}

/** @param {unknown} request @param {AbortSignal} [signal] @returns {Promise<any>} */
function ask(request, signal) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    if (!socket) throw new Error("there is no connection to hpd");
    const id = ++lastId;
    pending.set(id, { resolve, reject });
    socket.send(JSON.stringify({ ask: [id, request] }));
    signal?.addEventListener("abort", () => pending.has(id) && socket?.send(JSON.stringify({ cancel: id })));
  });
}

/**
 * Once `signal` is aborted, it never gives a reply.
 * @template {keyof Reads} Name
 * @param {Name} name
 * @param {Reads[Name][0]} args
 * @param {AbortSignal} [signal]
 * @returns {Promise<Reads[Name][1]>}
 */
export async function read(name, args, signal) {
  if (++reading > MAX_READS) await new Promise((resolve) => waiting.push(() => resolve(null)));
  try {
    const result = await ask({ read: { [name]: args } }, signal);
    signal?.throwIfAborted();
    return result;
  } finally {
    reading--;
    waiting.shift()?.();
  }
}

/**
 * @template {keyof Actions} Name
 * @param {Name} name
 * @param {Actions[Name]} args
 * @param {AbortSignal} [signal]
 * @returns {Promise<string | null>}
 */
export const perform = (name, args, signal) => ask({ action: { [name]: args } }, signal);
