import { build } from 'esbuild';

/** Bundles one of `files`, which are a guide's samples by name, against the source. */
export async function bundle(files: Record<string, string>, name: string) {
  const fromGuide = (esbuild) => {
    esbuild.onResolve({ filter: /^\.\// }, ({ path }) =>
      path.slice(2) in files ? { path: path.slice(2), namespace: 'guide' } : undefined,
    );
    esbuild.onLoad({ filter: /./, namespace: 'guide' }, ({ path }) => ({
      contents: files[path],
      resolveDir: import.meta.dirname,
    }));
  };
  const { outputFiles } = await build({
    entryPoints: [`./${name}`],
    bundle: true,
    format: 'esm',
    conditions: ['tabpost-source'],
    write: false,
    plugins: [{ name: 'guide', setup: fromGuide }],
  });
  return outputFiles[0].text;
}
