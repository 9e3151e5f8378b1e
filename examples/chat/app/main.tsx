/// <reference types="vite/client" />
import { StrictMode } from 'react';
import { createRoot } from 'react-dom/client';
import { App } from './app.tsx';
import { guardDoubleClicks } from './double-click.ts';
import { visit } from './route.ts';
import './styles/base.css';
import './styles/sidebar.css';
import './styles/chat.css';
import './styles/message.css';
import './styles/lab.css';

visit();
guardDoubleClicks();

createRoot(document.body.appendChild(document.createElement('div'))).render(
  <StrictMode>
    <App />
  </StrictMode>,
);

// Without it the demo still works, but can't be reloaded while the server is away.
navigator.serviceWorker?.register('/offline.js').catch(() => undefined);
