import { Bell } from 'lucide-react';
import { useState } from 'react';
import { IconButton } from '../icon-button.tsx';

/** Shown until the user has answered the browser's question. */
export function AllowNotifications() {
  const [permission, setPermission] = useState(globalThis.Notification?.permission);
  if (permission !== 'default') return null;
  const ask = () => Notification.requestPermission().then(setPermission);
  return <IconButton icon={Bell} label="Allow notifications" onClick={ask} />;
}
