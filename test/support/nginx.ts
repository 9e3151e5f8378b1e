import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { findOnPath } from './browser.ts';

/** Debian keeps it outside a user's PATH. */
const NGINX = findOnPath('nginx') ?? ['/usr/sbin/nginx'].find((path) => existsSync(path));

/** Whether nginx is installed. If not, it says what is skipped, or throws when `CI` is set. */
export function hasNginx(what: string) {
  if (NGINX) return true;
  const reason = 'nginx is not installed. On Debian: apt-get install nginx-light';
  if (process.env.CI) throw new Error(`CI must run ${what}, but ${reason}`);
  process.stderr.write(`Skipped ${what}: ${reason}\n`);
  return false;
}

async function freePort() {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** Runs nginx for one test, with its defaults and these directives in its one `server` block. `http` goes before that. */
export async function startNginx(
  directives: string,
  { http = '', tls = false, onFinished = onTestFinished } = {},
) {
  const folder = mkdtempSync(join(tmpdir(), 'tabpost-nginx-'));
  // Under root, its workers run as another user.
  chmodSync(folder, 0o755);
  const port = await freePort();
  if (tls) {
    const request = 'req -x509 -nodes -newkey rsa:2048 -subj /CN=localhost -keyout key.pem -out cert.pem';
    execFileSync('openssl', request.split(' '), { cwd: folder, stdio: 'ignore' });
  }
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map(
    (name) => `${name}_temp_path ${name};`,
  );
  writeFileSync(
    join(folder, 'nginx.conf'),
    `daemon off; pid nginx.pid; events {}
    http {
      access_log off; ${http} ${temporary.join(' ')}
      server {
        listen 127.0.0.1:${port}${tls ? ' ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem' : ''};
        ${directives}
      }
    }`,
  );
  const child = spawn(NGINX, ['-p', folder, '-c', 'nginx.conf', '-e', 'error.log'], { stdio: 'ignore' });
  const exited = once(child, 'exit');
  onFinished(async () => {
    child.kill();
    await exited;
    rmSync(folder, { recursive: true, force: true });
  });
  await vi.waitFor(
    async () => {
      const socket = connect(port, '127.0.0.1');
      await once(socket, 'connect');
      socket.destroy();
    },
    { timeout: 10_000, interval: 10 },
  );
  return { port, url: `${tls ? 'https' : 'http'}://127.0.0.1:${port}` };
}
