import { type ReactNode, useEffect, useState } from 'react';
import { createRoot } from 'react-dom/client';
import { browser } from 'wxt/browser';
import { Inspector, type Scheme, Theme } from '../../inspector/index.ts';
import { Guide } from './guide.tsx';
import { useApps, useSite } from './targets.ts';
import './panel.css';

type ThemeListener = (name: string) => void;

/** Chromium has the first, Firefox the second. */
interface ThemeEvents {
  setThemeChangeHandler?(listener: ThemeListener): void;
  onThemeChanged?: { addListener(listener: ThemeListener): void };
}

function useDevToolsScheme(): Scheme {
  const [name, setName] = useState<string>(browser.devtools.panels.themeName);
  useEffect(() => {
    const panels = browser.devtools.panels as ThemeEvents;
    panels.setThemeChangeHandler?.(setName);
    panels.onThemeChanged?.addListener(setName);
  }, []);
  return name === 'dark' ? 'dark' : 'light';
}

function Panel(): ReactNode {
  const scheme = useDevToolsScheme();
  const apps = useApps();
  const site = useSite();
  const [chosen, setChosen] = useState('');
  const targets = [...(apps?.targets ?? []), ...site.targets];
  const target = targets.find(({ key }) => key === chosen) ?? targets[0];

  if (!target) {
    return (
      <Theme scheme={scheme} className="guide-page">
        {apps && <Guide problem={apps.problem ?? site.problem} />}
      </Theme>
    );
  }
  const choice =
    targets.length === 1 ? (
      <span className="tp-muted tp-clip">{target.label}</span>
    ) : (
      <select
        aria-label="Outbox to inspect"
        value={target.key}
        onChange={(event) => setChosen(event.target.value)}
      >
        {targets.map(({ key, label }) => (
          <option key={key} value={key}>
            {label}
          </option>
        ))}
      </select>
    );
  return <Inspector source={target.source} scheme={scheme} toolbar={choice} />;
}

export function mountPanel(element: HTMLElement): void {
  createRoot(element).render(<Panel />);
}
