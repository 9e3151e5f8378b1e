/// <reference types="vite/client" />
import { StrictMode } from 'react';
import { createRoot } from 'react-dom/client';
import { App } from './app.tsx';
import './styles/base.css';
import './styles/sidebar.css';
import './styles/chat.css';
import './styles/message.css';
import './styles/lab.css';

createRoot(document.getElementById('root') as HTMLElement).render(
  <StrictMode>
    <App />
  </StrictMode>,
);

// Without it the demo still works, but can't be reloaded while the server is away.
navigator.serviceWorker?.register('/offline.js').catch(() => undefined);
