export { describeEvent, type EventDescription } from './describe-event.ts';
export { type Explanation, explain, type Phase } from './explain.ts';
export { exportReport } from './report.ts';
export { EntryList } from './ui/entry-list.tsx';
export { FaultControls } from './ui/fault-controls.tsx';
export { useSource } from './ui/hooks.ts';
export { Inspector } from './ui/inspector.tsx';
export { EventList, StreamList } from './ui/streams-view.tsx';
export { type Scheme, Theme } from './ui/theme.tsx';
