// A complete Harness API around a toy agent, for Node 18.3 or later, with no packages.
//
//     HARNESS_API_KEY=secret node harness.mjs --port 8700

import { createHash, randomUUID, timingSafeEqual } from "node:crypto";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";

const KEY = process.env.HARNESS_API_KEY;
if (!KEY) throw new Error("set HARNESS_API_KEY");
const PAGE = 100;
const CAPABILITIES = {
  provides: { trajectory: true, workspace: true, artifacts: true, run_listing: true },
  accepts: { files: true, file_urls: true, stop: true, model: true, idempotency_key: true },
  input_schema: {
    type: "object",
    properties: { question: { type: "string" } },
    required: ["question"],
  },
};

const runs = new Map();
const byKey = new Map();

// Put your own agent here. This one quotes the line of its files that best fits a question.
async function agent({ request, files, steps, stop }) {
  const { question } = request.input;
  const model = request.model ?? "word-overlap";
  await sleep(500, null, { signal: stop.signal }); // Stands for the model's time.
  const words = (text) => new Set(text.toLowerCase().match(/\w+/g));
  const fit = (line) => [...words(line)].filter((word) => words(question).has(word)).length;
  const lines = [...files.values()].flatMap((bytes) => bytes.toString().split("\n"));
  const best = lines.sort((a, b) => fit(b) - fit(a))[0] ?? "";
  const answer = best || "I could not find that.";
  files.set("answer.md", Buffer.from(`# ${question}\n\n${answer}\n`));
  const call = { tool_call_id: "1", function_name: "search_files", arguments: { query: question } };
  const observation = { results: [{ source_call_id: "1", content: best }] };
  steps.push(
    { source: "user", message: question },
    { source: "agent", message: "", tool_calls: [call], observation },
    { source: "agent", message: answer, model_name: model },
  );
  return { status: "completed", answer, model, artifacts: [{ path: "answer.md" }] };
}

async function work(run) {
  try {
    for (const { name, url } of run.request.files.filter((file) => file.url)) {
      const reply = await fetch(url, { signal: run.stop.signal });
      if (!reply.ok) throw new Error(`${name} answered ${reply.status}`);
      run.files.set(name, Buffer.from(await reply.arrayBuffer()));
    }
    run.state = await agent(run);
  } catch (error) {
    const stopped = run.stop.signal.aborted;
    run.state = stopped ? { status: "cancelled" } : { status: "failed", error: String(error) };
  }
}

async function start(headers, body) {
  const files = new Map(); // The workspace. A real agent would have a folder.
  const type = headers["content-type"];
  if (type.startsWith("multipart/")) {
    const form = await new Response(body, { headers: { "content-type": type } }).formData();
    body = form.get("request");
    for (const file of form.getAll("files")) {
      files.set(file.name, Buffer.from(await file.arrayBuffer()));
    }
  }
  const key = headers["idempotency-key"] ?? randomUUID();
  if (!byKey.has(key)) {
    const run = { id: randomUUID(), request: JSON.parse(body), files, steps: [] };
    Object.assign(run, { at: new Date(), state: { status: "running" }, stop: new AbortController() });
    runs.set(run.id, run);
    byKey.set(key, run);
    work(run);
  }
  const { id, state } = byKey.get(key);
  return { run_id: id, status: state.status };
}

function listing(query) {
  const since = new Date(query.get("since") ?? 0);
  const until = new Date(query.get("until") ?? "9999-01-01");
  // The cursor counts from the oldest run, so that new ones do not shift it.
  const found = [...runs.values()].filter(({ at }) => since <= at && at < until);
  const end = Number(query.get("cursor") ?? found.length);
  const page = found.slice(Math.max(0, end - PAGE), end).reverse();
  return {
    runs: page.map(({ id, state, at }) => ({ run_id: id, status: state.status, created_at: at })),
    next_cursor: end > PAGE ? String(end - PAGE) : null,
  };
}

async function route({ method, headers, url }, body) {
  const { pathname, searchParams } = new URL(url, "http://harness");
  if (method === "GET" && pathname === "/capabilities") return CAPABILITIES;
  if (pathname === "/runs") return method === "POST" ? start(headers, body) : listing(searchParams);
  const [first, id, part = "", ...path] = pathname.split("/").slice(1).map(decodeURIComponent);
  const run = first === "runs" && runs.get(id);
  switch (run && `${method} ${part}`) {
    case "GET ":
      return { run_id: id, ...run.state };
    case "POST stop":
      run.stop.abort();
      return {};
    case "GET trajectory":
      return {
        schema_version: "ATIF-v1.8",
        agent: { name: "notes", version: "1" },
        steps: run.steps.map((step, index) => ({ ...step, step_id: index + 1 })),
      };
    case "GET files":
      if (path.length) return run.files.get(path.join("/"));
      return { files: [...run.files].map(([path, bytes]) => ({ path, size: bytes.length })) };
  }
}

const digest = (text) => createHash("sha256").update(text).digest();

const server = createServer(async (request, response) => {
  const reply = (status, content) => {
    const isFile = Buffer.isBuffer(content);
    response.writeHead(status, { "content-type": `application/${isFile ? "octet-stream" : "json"}` });
    response.end(isFile ? content : JSON.stringify(content));
  };
  if (!timingSafeEqual(digest(request.headers["x-api-key"] ?? ""), digest(KEY))) {
    return reply(401, { error: "wrong key" });
  }
  try {
    const found = await route(request, await buffer(request));
    reply(found ? 200 : 404, found ?? { error: "not found" });
  } catch (error) {
    reply(400, { error: String(error) });
  }
});

const { values } = parseArgs({ options: { port: { type: "string" } } });
server.listen(Number(values.port ?? 8700), "127.0.0.1", () => {
  console.log(`http://127.0.0.1:${server.address().port}`);
});
