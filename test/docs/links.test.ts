import { posix } from 'node:path';
import { expect, test } from 'vitest';
import { run } from '../package/consumer.ts';
import { CHECKOUT, FENCED, pages, readText } from './samples.ts';

/** Code keeps its lines, so that a fault can name one. */
const prose = (page: string) => readText(page).replaceAll(FENCED, (block) => block.replaceAll(/[^\n]/g, ''));

/** As GitHub and npm name a heading. */
const anchorsOf = (page: string) =>
  [...prose(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replaceAll(/\]\(.*?\)|[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-'),
  );

function linksOf(page: string) {
  return prose(page)
    .split('\n')
    .flatMap((text, index) =>
      [...text.replaceAll(/`[^`]*`/g, '').matchAll(/(?:\]\(|^\[.+\]: |(?:src|href)=")([^\s)"]+)/g)].map(
        ([, link]) => ({ link, place: `${page}:${index + 1}` }),
      ),
    )
    .filter(({ link }) => !/^\w+:/.test(link));
}

test('the README links every page of the docs', () => {
  const linked = ['README.md', ...linksOf('README.md').map(({ link }) => link)];
  expect(pages().filter((page) => !linked.includes(page))).toEqual([]);
});

test('every link in the packed files leads to a packed file, and to a heading that it has', async () => {
  const [{ files }] = JSON.parse(
    await run(CHECKOUT, 'npm', 'pack', '--dry-run', '--json', '--ignore-scripts'),
  );
  const packed: string[] = files.map(({ path }) => path);

  const broken = [];
  for (const page of packed.filter((path) => path.endsWith('.md'))) {
    for (const { link, place } of linksOf(page)) {
      const [path, anchor] = decodeURI(link).split('#');
      const target = path ? posix.join(posix.dirname(page), path).replace(/\/$/, '') : page;
      if (!packed.some((file) => file === target || file.startsWith(`${target}/`)))
        broken.push(`${place}: ${link} is not in the package`);
      else if (anchor && !anchorsOf(target).includes(anchor))
        broken.push(`${place}: ${link} has no such heading`);
    }
  }
  expect(broken).toEqual([]);
}, 60_000);
