/** Colours and controls. Every selector needs a `tp` class, so nothing leaks into the page around it. */
export const BASE = /* css */ `
.tp {
  --tp-bg: light-dark(#ffffff, #282828);
  --tp-bar: light-dark(#eef2f9, #3c3c3c);
  --tp-stripe: light-dark(#f8fafd, #2e2f31);
  --tp-hover: light-dark(#1f1f1f0f, #ffffff1a);
  --tp-line: light-dark(#d3e3fd, #4d4e50);
  --tp-outline: light-dark(#c4c7c5, #6f7271);
  --tp-text: light-dark(#1f1f1f, #e3e3e3);
  --tp-muted: light-dark(#5e6165, #a9acb0);
  --tp-accent: light-dark(#0b57d0, #a8c7fa);
  --tp-on-accent: light-dark(#ffffff, #062e6f);
  --tp-selected: light-dark(#d3e3fd, #004a77);
  --tp-good: light-dark(#146c2e, #6dd58c);
  --tp-warn: light-dark(#945700, #fdb95b);
  --tp-bad: light-dark(#b3261e, #f2a09a);
  --tp-violet: light-dark(#8a3fc7, #d0a9f5);
  --tp-mono: ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace;
  color: var(--tp-text);
  font: 12px/1.4 system-ui, sans-serif;
  font-variant-numeric: tabular-nums;
  accent-color: var(--tp-accent);
}
.tp :where([class*='tp-'], [class*='tp-'] > *) { box-sizing: border-box; }
.tp :where([class*='tp-']) :is(h2, h3, p, dl, dd, ol, ul) { margin: 0; padding: 0; list-style: none; }
.tp :where([class*='tp-']) code { font: 11px var(--tp-mono); }
.tp [role='tabpanel'] { position: relative; }
.tp .tp-behind { position: absolute; inset: 0; visibility: hidden; }
.tp :where([class*='tp-'], [class*='tp-'] *):focus-visible { outline: 2px solid var(--tp-accent); outline-offset: -1px; }

.tp-busy { --tp-tone: var(--tp-accent); }
.tp-idle { --tp-tone: var(--tp-muted); }
.tp-good { --tp-tone: var(--tp-good); }
.tp-warn { --tp-tone: var(--tp-warn); }
.tp-bad { --tp-tone: var(--tp-bad); }
.tp-muted { color: var(--tp-muted); }
.tp-numeric { text-align: end; }
.tp-spacer { flex: 1; }
.tp-clip { min-width: 0; overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }

.tp .tp-icon {
  display: inline-block; flex: none; width: 16px; height: 16px; vertical-align: -4px;
  fill: none; stroke: currentColor; stroke-width: 1.3; stroke-linecap: round; stroke-linejoin: round;
}
.tp-badge { color: var(--tp-tone); white-space: nowrap; }
.tp-badge::before {
  content: ''; display: inline-block; width: 7px; height: 7px; margin-inline-end: 5px;
  border-radius: 50%; background: currentColor;
}
.tp-badge.tp-idle::before { background: none; box-shadow: inset 0 0 0 1.3px; }

.tp :is(.tp-button, .tp-icon-button, .tp-link) {
  flex: none; min-height: 0; margin: 0; padding: 0; border: 0; background: none; box-shadow: none;
  color: inherit; font: inherit; white-space: nowrap; cursor: pointer;
}
.tp .tp-button {
  height: 24px; padding: 0 11px; border: 1px solid var(--tp-outline); border-radius: 12px;
  color: var(--tp-accent); font-weight: 500;
}
.tp .tp-icon-button { display: grid; place-items: center; width: 24px; height: 24px; border-radius: 50%; }
.tp :is(.tp-button, .tp-icon-button):enabled:hover { background-image: linear-gradient(var(--tp-hover) 0 0); }
.tp .tp-icon-button[data-on='true'] { background-color: var(--tp-selected); color: var(--tp-accent); }
.tp .tp-primary { border-color: transparent; background-color: var(--tp-accent); color: var(--tp-on-accent); }
.tp .tp-danger { border-color: transparent; background-color: var(--tp-bad); color: var(--tp-bg); }
.tp .tp-button:disabled { color: var(--tp-text); opacity: 0.38; cursor: default; }
.tp .tp-button:focus-visible { outline-offset: 1px; }
.tp .tp-chip { height: 20px; padding: 0 7px; border-radius: 6px; color: inherit; font-weight: 400; }
.tp .tp-chip[aria-pressed='true'] { border-color: transparent; background-color: var(--tp-selected); }
.tp .tp-link { color: var(--tp-accent); text-decoration: underline; }
.tp .tp-check { display: inline-flex; align-items: center; gap: 5px; white-space: nowrap; }
.tp .tp-check input { width: 12px; height: 12px; margin: 0; }
.tp-actions { display: flex; flex-wrap: wrap; gap: 6px; }

.tp-problem {
  display: flex; flex: none; align-items: center; gap: 6px; min-height: 28px; padding: 2px 8px;
  background: color-mix(in srgb, var(--tp-bad) 13%, transparent); overflow-wrap: anywhere;
}
.tp-problem > .tp-icon { color: var(--tp-bad); }
.tp-problem > span { flex: 1; }
.tp-empty {
  display: flex; flex: 1; flex-direction: column; align-items: center; justify-content: center; gap: 4px;
  padding: 16px; color: var(--tp-muted); text-align: center;
}
.tp-empty strong { color: var(--tp-text); font-size: 13px; font-weight: 500; }

.tp-faults { display: grid; gap: 6px; }
.tp .tp-slider { display: grid; grid-template-columns: 112px minmax(0, 1fr) 56px; align-items: center; gap: 8px; }
.tp .tp-slider input { width: 100%; margin: 0; }

.tp-list { max-height: var(--tp-list-height, 320px); overflow-y: auto; }
.tp-list ul { position: relative; }
.tp-list li {
  position: absolute; inset-inline: 0; display: grid; grid-template-columns: minmax(0, 1fr); gap: 4px;
  padding: 8px 12px; overflow-wrap: anywhere;
}
.tp-list li + li { box-shadow: 0 -1px var(--tp-line); }
.tp-list .tp-actions { margin-top: 2px; }
.tp-card-head { display: flex; align-items: baseline; gap: 8px; white-space: nowrap; }
.tp-card-head .tp-icon { margin-inline: -2px 2px; }
.tp-card-head .tp-clip { flex: 1; font-size: 13px; }

@media (forced-colors: active) {
  .tp :is(.tp-chip[aria-pressed='true'], .tp-row[aria-selected='true'], [role='tab'][aria-selected='true']) {
    outline: 1px solid Highlight; outline-offset: -1px;
  }
}
`;
