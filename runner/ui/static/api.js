// Calls to the server.

/** The server declined a request. `page` has the findings that say why. */
export class Refusal extends Error {
  constructor(page) {
    super(page.findings[0].title);
    this.page = page;
  }
}

export const address = (name, query = {}) => `/api/${name}?${new URLSearchParams(query)}`;

// Answers wait for a click to end, since the browser drops the click if its button is drawn anew meanwhile.
const LONGEST_CLICK_MILLISECONDS = 1000;
let clickEnded = null;
addEventListener("pointerdown", () => {
  clickEnded = new Promise((resolve) => {
    addEventListener("pointerup", () => setTimeout(resolve), { once: true });
    setTimeout(resolve, LONGEST_CLICK_MILLISECONDS);
  });
});

async function answer(request) {
  const response = await request;
  if (!response.ok && response.status !== 400) throw new Error(await response.text());
  const body = await response.json();
  await clickEnded;
  if (!response.ok) throw new Refusal(body);
  return body;
}

export const get = (name, query) => answer(fetch(address(name, query)));
export const post = (name, body = {}) => answer(fetch(address(name), { method: "POST", body: JSON.stringify(body) }));
export const about = await get("about");

export async function upload(file) {
  if (file.size > about.max_upload) {
    const mend = "Copy it into the folder yourself, and then choose it from the list.";
    throw new Refusal({ findings: [{ title: `\`${file.name}\` is larger than ${about.max_upload / 2 ** 20} MiB`, mend, places: [] }] });
  }
  return answer(fetch(address("upload", { name: file.name }), { method: "POST", body: file }));
}

/** Wraps a loader so that only the answer to its latest call is shown. */
export function latestOnly(load, show) {
  let calls = 0;
  return async (...parameters) => {
    const call = ++calls;
    const found = await load(...parameters);
    if (call === calls) show(found, ...parameters);
  };
}
