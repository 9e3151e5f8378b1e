export type { InspectorOptions } from './describe.ts';
export {
  type Action,
  type AttemptRecord,
  type EntryDetail,
  type EntryRow,
  type EntryState,
  type Faults,
  NO_FAULTS,
  type StreamRow,
  type TraceEvent,
} from './model.ts';
export { exposeToDevTools } from './page-hook.ts';
export { inspector } from './plugin.ts';
export { REDACTED } from './redact.ts';
export { type InspectOptions, inspect, type Snapshot, type Source, type SourceState } from './source.ts';
