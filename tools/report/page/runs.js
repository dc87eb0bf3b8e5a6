"use strict";
// The data that tools/report/page.cpp wrote. Times are nanoseconds from the first task's start.

function takeJson(id) {
  const holder = document.getElementById(id);
  holder.remove();
  return JSON.parse(holder.textContent);
}

const summary = takeJson("summary-data");
const kinds = summary.kinds.map(([type, device, reason, critical]) => ({type, device, reason, critical}));
const deviceWord = kinds.some(kind => kind.device === "sim") ? "sim" : "GPU";

// One array for each field, in order of the runs' start.
const runs = (packed => {
  const fields = {
    begun: Float64Array, actual: Float64Array, queued: Float32Array, predictedCpu: Float32Array,
    predictedGpu: Float32Array, waitedFor: Int32Array, name: Uint32Array, kind: Uint32Array, lane: Uint32Array,
  };
  const width = Object.keys(fields).length;
  const all = {count: packed.length / width, end: 1};
  Object.entries(fields).forEach(([field, Column], offset) => {
    const column = all[field] = new Column(all.count);
    for (let run = 0; run < all.count; ++run) column[run] = packed[run * width + offset];
  });
  // The file counts these two from the run before and from the run itself.
  for (let run = 0; run < all.count; ++run) {
    if (run > 0) all.begun[run] += all.begun[run - 1];
    all.waitedFor[run] = all.waitedFor[run] === 0 ? -1 : run - all.waitedFor[run];
    all.end = Math.max(all.end, all.begun[run] + all.actual[run]);
  }
  return all;
})(takeJson("run-data"));

const kindOf = run => kinds[runs.kind[run]];
const endOf = run => runs.begun[run] + runs.actual[run];

// An unnamed task goes by its type.
function nameOf(run) {
  const name = summary.names[runs.name[run]];
  return name === "task" ? summary.types[kindOf(run).type] : name;
}

function laneName([side, lane]) {
  if (side === 0) return `thread ${lane}`;
  return lane === 0xffffffff ? "loops" : lane === 0xfffffffe ? "streams" : `worker ${lane}`;
}

// With enough digits to tell apart two times that are `step` apart; by default, three.
function timeText(time, step = time / 100) {
  const [size, unit] = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]].find(([least]) => time >= least) ?? [1, "ns"];
  const decimals = size === 1 ? 0 : Math.ceil(Math.log10(size / Math.max(step, 1)) - 1e-9);
  return `${(time / size).toFixed(Math.max(decimals, 0))} ${unit}`;
}
