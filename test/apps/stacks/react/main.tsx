import { createRoot } from 'react-dom/client';
import { Room } from './room.tsx';

createRoot(document.querySelector('#app')).render(<Room account="ann" />);
