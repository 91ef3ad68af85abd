// The parts of the daemon's replies that the dashboard reads.

interface Warning { code: string, message: string }

interface SampledEvent {
  name: string, state: "running" | "unavailable" | "stopped", reason: string | null,
  call_graph: string, samples: number, branches: number, branch_stack: object | null,
  throttled: number, running_share: number | null,
}

interface Status {
  source: { kind: "live" | "replay", state: "running" | "finished" },
  host: string | null, cpus: number | null, seq: number, window_ms: number, events: SampledEvent[],
}

interface Head {
  event: string, emulated: boolean, from: string, to: string, duration_ms: number | null,
  samples: number, weight: number, weight_unit: "nanoseconds" | "events", count?: number,
  lost: number, truncated: number, warnings: Warning[],
}

interface Reply<Row> extends Head { rows: Row[] }

interface FunctionRow {
  symbol: string | null, object: string | null, samples: number, weight: number,
  total_weight: number,
}

interface Place {
  object: string | null, build_id: string | null, offset: string | null, symbol: string | null,
  symbol_offset: string | null,
}

interface BranchRow {
  from: Place, to: Place, count: number, mispredicted: number | null, cycles: number | null,
  type: string | null, taken_share: number | null,
}

interface TimelineRow {
  time: string, duration_ms: number | null, weight: number, other?: boolean,
  [field: string]: string | number | boolean | null | undefined,
}

interface TreeReply extends Reply<{ process: string | null, node: number, samples: number, weight: number }> {
  names: string[], nodes: [parent: number | null, name: number][],
  other: { samples: number, weight: number },
}
