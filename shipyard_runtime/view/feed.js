// The live page's two inputs: the action's state, and Airflow's choice of theme.

const POLL_MS = 2000;
const POLL_TIMEOUT_MS = 30000;
// A slow reply lengthens the pause, so that watchers of a large site leave Airflow's API server mostly idle.
const PAUSE_PER_REPLY_MS = 5;

async function problemWith(reply) {
  if (reply.status === 401 || reply.status === 403)
    return "Sign in to Airflow again, as a user who may read this DAG's runs.";
  const body = await reply.json().catch(() => ({}));
  return body.detail ?? `Airflow answered with status ${reply.status}.`;
}

// Polls until the action has ended. After each poll `onPoll` gets the problem, or "" if there was none.
async function follow(onState, onPoll) {
  let version = "";
  for (let running = true; running;) {
    const began = Date.now();
    if (!document.hidden || !version) {
      let [state, problem] = [null, ""];
      try {
        const headers = version ? { "If-None-Match": version } : {};
        const reply = await fetch("state", { headers, signal: AbortSignal.timeout(POLL_TIMEOUT_MS) });
        if (reply.ok) [state, version] = [await reply.json(), reply.headers.get("ETag")];
        else if (reply.status !== 304) problem = await problemWith(reply);
        running = state ? state.rollout.result === "running" : true;
      } catch {
        problem = "Airflow does not answer.";
      }
      if (state) onState(state);
      onPoll(problem);
    }
    const pause = Math.min(POLL_TIMEOUT_MS, Math.max(POLL_MS, (Date.now() - began) * PAUSE_PER_REPLY_MS));
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}

// Outside Airflow's frame, the browser's own preference holds.
function followAirflowTheme() {
  const host = window.frameElement?.ownerDocument.documentElement;
  if (!host) return;
  const copy = () => (document.documentElement.style.colorScheme = host.classList.contains("dark") ? "dark" : "light");
  new MutationObserver(copy).observe(host, { attributeFilter: ["class"] });
  copy();
}
