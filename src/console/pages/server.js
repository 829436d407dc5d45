// Calls to the server. A failure throws an Error whose message is for the user.

const passName = "clary-pass";

export const isSignedIn = () => localStorage.getItem(passName) !== null;
export const signOut = () => localStorage.removeItem(passName);

export async function post(path, { query = {}, headers = {}, body } = {}) {
  const pass = { "X-Clary-Pass": localStorage.getItem(passName) };
  const url = `${path}?${new URLSearchParams(query)}`;
  const response = await fetch(url, { method: "POST", headers: { ...pass, ...headers }, body }).catch(() => {
    throw new Error("The server does not answer. Start it with `clary server`.");
  });
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({}));
  throw new Error(refusal.OriginalMessage || refusal.message || refusal.Message || response.statusText);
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
