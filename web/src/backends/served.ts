import { type Backend, decoded, Refusal } from "./backend";

const NO_TOKEN = "this address lacks the token. Open the whole address that the command printed";
const NO_SERVER =
  "the server does not answer. If it was stopped, its terminal says where unsaved changes are";

export function served(): Backend {
  const token = new URLSearchParams(location.hash.slice(1)).get("token") ?? "";
  addEventListener("hashchange", () => location.reload());
  return {
    form: "served",
    notes: [],
    async call(route, request, signal) {
      const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
      const [status, body] = await fetch(`api/${route}`, {
        method: "POST",
        headers,
        body: JSON.stringify(request),
        signal,
      })
        .then(async (response) => [response.status, await response.text()] as const)
        .catch(() => Promise.reject(new Refusal("failed", NO_SERVER)));
      if (status === 401) throw new Refusal("forbidden", NO_TOKEN);
      return decoded(status, body);
    },
  };
}
