import type { ReactNode } from 'react';
import { formatDuration } from '../format.ts';
import { type Faults, NO_FAULTS } from '../hook/model.ts';
import type { Source } from '../hook/source.ts';
import { Button, Checkbox, IconButton, Problem } from './controls.tsx';
import { type Run, useRun, useSource } from './hooks.ts';

const LATENCIES_MS = [0, 100, 300, 1000, 3000];

export function isSimulating(faults: Faults): boolean {
  return (Object.keys(NO_FAULTS) as (keyof Faults)[]).some((name) => faults[name] !== NO_FAULTS[name]);
}

/** The faults that are reached for most, as a row of the toolbar. */
export function FaultBar({ source, faults, run }: { source: Source; faults: Faults; run: Run }): ReactNode {
  const set = (changed: Partial<Faults>) => run(source.setFaults(changed));
  // Setting them takes over those of other viewers. The release also ends what a lost reply still withholds.
  const endAll = () => source.setFaults(NO_FAULTS).then(() => source.releaseFaults());
  const { paused, latencyMs, loseNextReply, dropNextUpdate } = faults;
  return (
    <div className="tp-bar tp-wrap">
      <IconButton
        icon={paused ? 'play' : 'pause'}
        label={paused ? 'Resume sending' : 'Pause sending'}
        data-on={paused}
        onClick={() => set({ paused: !paused })}
      />
      <IconButton icon="reconnect" label="Reconnect" onClick={() => run(source.act({ t: 'reconnect' }))} />
      <hr />
      <Checkbox label="Offline" checked={faults.offline} onChange={(offline) => set({ offline })} />
      <select
        aria-label="Latency"
        value={latencyMs}
        onChange={(event) => set({ latencyMs: +event.target.value })}
      >
        {[...new Set([...LATENCIES_MS, latencyMs])]
          .sort((a, b) => a - b)
          .map((ms) => (
            <option key={ms} value={ms}>
              {ms ? `Latency ${formatDuration(ms)}` : 'No added latency'}
            </option>
          ))}
      </select>
      <div className="tp-chips">
        <Button
          className="tp-chip"
          aria-pressed={loseNextReply}
          onClick={() => set({ loseNextReply: !loseNextReply })}
        >
          Lose next reply
        </Button>
        <Button
          className="tp-chip"
          aria-pressed={dropNextUpdate}
          onClick={() => set({ dropNextUpdate: !dropNextUpdate })}
        >
          Drop next update
        </Button>
      </div>
      {isSimulating(faults) && (
        <button
          type="button"
          className="tp-link"
          title="End every simulated fault"
          onClick={() => run(endAll())}
        >
          End all
        </button>
      )}
    </div>
  );
}

interface SliderProps {
  label: string;
  value: number;
  max: number;
  step: number;
  unit: string;
  onChange(value: number): void;
}

function Slider({ label, value, max, step, unit, onChange }: SliderProps): ReactNode {
  return (
    <label className="tp-slider">
      <span>{label}</span>
      <input
        type="range"
        aria-label={label}
        max={max}
        step={step}
        value={value}
        onChange={(event) => onChange(+event.target.value)}
      />
      <span className="tp-numeric">{`${Math.round(value)}${unit}`}</span>
    </label>
  );
}

/** The faults that stay on until they are changed. They end when nothing shows the source any more. */
export function FaultControls({ source }: { source: Source }): ReactNode {
  const { faults } = useSource(source);
  const [run, problem, dismiss] = useRun();
  const set = (changed: Partial<Faults>) => run(source.setFaults(changed));
  const share = (name: 'lostReplies' | 'droppedUpdates') => ({
    value: faults[name] * 100,
    max: 100,
    step: 5,
    unit: '%',
    onChange: (percent: number) => set({ [name]: percent / 100 }),
  });
  return (
    <div className="tp-faults">
      <Slider
        label="Added latency"
        value={faults.latencyMs}
        max={3000}
        step={50}
        unit=" ms"
        onChange={(latencyMs) => set({ latencyMs })}
      />
      <Slider label="Lost replies" {...share('lostReplies')} />
      <Slider label="Dropped updates" {...share('droppedUpdates')} />
      <Checkbox
        label="Automatic retry"
        checked={faults.autoRetry}
        onChange={(autoRetry) => set({ autoRetry })}
      />
      <Problem text={problem} onDismiss={dismiss} />
    </div>
  );
}
