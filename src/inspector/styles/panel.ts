export const PANEL = /* css */ `
.tp-inspector, .tp-view, .tp-pane, .tp-stack { display: flex; flex: 1; flex-direction: column; min-width: 0; min-height: 0; }
.tp-inspector { height: 100%; background: var(--tp-bg); container: tp / inline-size; }
.tp-scroll { flex: 1; min-height: 0; overflow: auto; }
.tp-split { display: flex; flex: 1; min-height: 0; }
.tp-split > .tp-table, .tp-stack > .tp-table { height: auto; }
.tp-stack > :last-child { flex: 1.8; border-top: 1px solid var(--tp-outline); }

.tp-bar {
  display: flex; flex: none; align-items: center; gap: 3px 6px; min-height: 28px; padding: 0 6px 0 4px;
  border-bottom: 1px solid var(--tp-line);
}
.tp-chips { display: flex; gap: 4px; padding: 1px 0 1px 3px; }
.tp-wrap { flex-wrap: wrap; padding-block: 2px; }
.tp .tp-bar > .tp-button:not(.tp-chip), .tp .tp-status .tp-button { height: 20px; padding: 0 8px; }
.tp .tp-bar hr { height: 16px; margin: 0 1px; border: 0; border-inline-start: 1px solid var(--tp-line); }
.tp .tp-bar select {
  width: auto; max-width: 200px; min-width: 0; height: 22px; padding: 0 2px; border: 0; border-radius: 4px;
  background: transparent; color: inherit; font: inherit; text-overflow: ellipsis; field-sizing: content;
}
.tp .tp-bar select:hover { background: var(--tp-hover); }
.tp .tp-bar option { background: var(--tp-bg); }
.tp .tp-bar h2 { min-width: 0; overflow: hidden; font: inherit; font-weight: 500; text-overflow: ellipsis; white-space: nowrap; }
.tp-top { padding-inline-start: 0; background: var(--tp-bar); }
.tp-top [role='tablist'] { display: flex; align-self: stretch; }
.tp .tp-top [role='tab'] {
  display: flex; align-items: center; gap: 5px; margin: 0 0 -1px; padding: 0 10px; border: 0; border-radius: 0;
  background: none; color: var(--tp-muted); font: inherit; font-weight: 500; cursor: pointer;
}
.tp .tp-top [role='tab']:hover { background: var(--tp-hover); }
.tp .tp-top [role='tab'][aria-selected='true'] { box-shadow: inset 0 -2px; color: var(--tp-accent); }
.tp-count {
  min-width: 16px; padding: 0 5px; border-radius: 8px; background: var(--tp-tone, var(--tp-accent));
  color: var(--tp-bg); font-size: 10px; line-height: 15px;
}
.tp-standing { display: flex; gap: 12px; margin-inline: 6px 2px; }
.tp .tp-search {
  display: flex; flex: 0 1 240px; align-items: center; gap: 3px; min-width: 0; height: 22px; padding: 0 6px;
  border-radius: 11px; background: var(--tp-bar); color: var(--tp-muted);
}
.tp-search:focus-within { box-shadow: inset 0 0 0 2px var(--tp-accent); }
.tp .tp-search input, .tp .tp-search input:focus-visible {
  flex: 1; min-width: 0; padding: 0; border: 0; outline: none; background: none; color: var(--tp-text); font: inherit;
}
.tp-status {
  display: flex; flex: none; align-items: center; gap: 6px; height: 27px; padding: 0 6px 0 8px; overflow: hidden;
  border-top: 1px solid var(--tp-line); white-space: nowrap;
}
.tp-status span + span { margin-inline-start: 2px; padding-inline-start: 8px; border-inline-start: 1px solid var(--tp-line); }

.tp-pane { flex: 0 0 clamp(300px, var(--tp-pane), 100% - 240px); border-inline-start: 1px solid var(--tp-outline); }
.tp .tp-splitter {
  z-index: 2; flex: none; width: 6px; height: auto; margin: 0 -6px 0 0; border: 0;
  cursor: ew-resize; touch-action: none; user-select: none;
}
.tp-pane > .tp-bar { min-height: 25px; background: var(--tp-stripe); }
.tp-verdict {
  display: grid; gap: 4px; padding: 10px 12px 12px; overflow-wrap: anywhere;
  background: color-mix(in srgb, var(--tp-tone) 8%, transparent);
}
.tp-verdict > .tp-badge { font-weight: 600; }
.tp-verdict > p { font-size: 13px; }
.tp-verdict .tp-actions { margin-top: 6px; }
.tp-section { display: grid; grid-template-columns: minmax(0, 1fr); align-content: start; gap: 6px; padding: 10px 12px; border-top: 1px solid var(--tp-line); }
.tp .tp-section h3 { font: inherit; font-weight: 600; }
.tp-facts { display: grid; gap: 4px; }
.tp-facts > div { display: grid; grid-template-columns: 112px minmax(0, 1fr); align-items: baseline; gap: 8px; overflow-wrap: anywhere; }
.tp-facts dt { color: var(--tp-muted); }
.tp-waterfall > div { display: grid; grid-template-columns: 68px minmax(0, 1fr) 60px; align-items: center; gap: 8px; height: 20px; }
.tp-attempts { display: grid; gap: 6px; }
.tp-attempts li { display: grid; grid-template-columns: minmax(12px, auto) 1fr auto 60px; gap: 0 8px; }
.tp .tp-attempts p { grid-column: 2 / -1; padding-inline-start: 12px; color: var(--tp-muted); overflow-wrap: anywhere; }
.tp .tp-code { margin-inline-end: 2px; padding: 0 4px; border-radius: 3px; background: var(--tp-hover); color: var(--tp-text); }
.tp-file { display: grid; grid-template-columns: minmax(0, 1fr) 80px auto; align-items: center; gap: 8px; overflow-wrap: anywhere; }
.tp-file progress { width: 100%; }
.tp-json { padding-inline-start: 12px; font: 11px/17px var(--tp-mono); overflow-wrap: anywhere; }
.tp-json details { padding-inline-start: 12px; }
.tp-json summary { margin-inline-start: -24px; list-style: none; cursor: pointer; }
.tp-json summary::before { content: '▸'; display: inline-block; width: 12px; color: var(--tp-muted); }
.tp-json [open] > summary::before { content: '▾'; }
.tp-key { color: var(--tp-violet); }
.tp-string { color: var(--tp-good); white-space: pre-wrap; }
.tp-literal { color: var(--tp-accent); }

.tp-cards { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(100%, 420px), 1fr)); align-content: start; gap: 10px; padding: 10px; }
.tp-cards .tp-section { border: 1px solid var(--tp-line); border-radius: 8px; }
.tp-spark { margin-inline-start: 8px; stroke: var(--tp-accent); stroke-width: 2; vertical-align: -2px; }
.tp-menu {
  width: 250px; margin: 0; padding: 12px; border: 1px solid var(--tp-line); border-radius: 8px;
  background: var(--tp-bg); box-shadow: 0 4px 12px #0004; color: inherit;
}
.tp-menu:popover-open { display: grid; gap: 8px; }

@container tp (width < 640px) {
  .tp-split { flex-direction: column; }
  .tp-splitter { display: none; }
  .tp-pane { flex: 2 1 0; border-top: 1px solid var(--tp-outline); border-inline-start: 0; }
  .tp .tp-search { flex: 1 1 100px; }
}
@container tp (width < 440px) {
  .tp .tp-top [role='tab'] { padding: 0 7px; }
  .tp-standing > :not(:last-child), .tp-status span:last-of-type { display: none; }
}
`;
