// Calls to the server. A failure throws an Error whose message is for the user.

const passName = "clary-pass";

export const isSignedIn = () => localStorage.getItem(passName) !== null;
export const signOut = () => localStorage.removeItem(passName);

export function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export async function post(path, { query = {}, headers = {}, body } = {}) {
  const pass = localStorage.getItem(passName);
  const url = `${path}?${new URLSearchParams(query)}`;
  const response = await fetch(url, {
    method: "POST",
    headers: { "X-Clary-Pass": pass, ...headers },
    body,
  }).catch(() => {
    throw new Error("The server does not answer. Start it with `clary server`.");
  });
  if (response.ok) return response;
  if (response.status === 401 && path !== "sign-in" && pass === localStorage.getItem(passName)) {
    signOut();
    dispatchEvent(new HashChangeEvent("hashchange"));
  }
  const refusal = await response.json().catch(() => ({}));
  // A model's own refusal comes inside the endpoint's.
  const message = refusal.OriginalMessage || refusal.message || refusal.Message || response.statusText;
  throw new Error(parsed(message)?.message ?? message);
}

export async function signIn(code) {
  const response = await post("sign-in", { headers: { "X-Clary-Pass": code } });
  localStorage.setItem(passName, (await response.json()).pass);
}

const service =
  (prefix) =>
  async (operation, input = {}) => {
    const headers = { "X-Amz-Target": `${prefix}.${operation}` };
    return (await post("call", { headers, body: JSON.stringify(input) })).json();
  };

export const sagemaker = service("SageMaker");
export const logs = service("Logs_20140328");
export const cloudwatch = service("GraniteServiceVersion20100801");
export const clary = service("Console");
