import { type ReactNode, useInsertionEffect } from 'react';
import { BASE } from '../styles/base.ts';
import { PANEL } from '../styles/panel.ts';
import { TABLE } from '../styles/table.ts';

/** `system` follows the operating system, `inherit` the `color-scheme` of the surrounding page. */
export type Scheme = 'light' | 'dark' | 'system' | 'inherit';

let sheet: CSSStyleSheet | undefined;

/** Gives its children the inspector's styles and `--tp-*` colours. */
export function Theme(props: { scheme?: Scheme; className?: string; children: ReactNode }): ReactNode {
  const { scheme = 'system', className = '', children } = props;
  // A constructed sheet, because a content security policy would block a <style> element.
  useInsertionEffect(() => {
    if (sheet) return;
    sheet = new CSSStyleSheet();
    sheet.replaceSync(BASE + TABLE + PANEL);
    document.adoptedStyleSheets.push(sheet);
  }, []);
  return (
    <div className={`tp ${className}`} style={{ colorScheme: scheme === 'system' ? 'light dark' : scheme }}>
      {children}
    </div>
  );
}
