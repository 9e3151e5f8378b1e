import { TabpostError } from '../../protocol/errors.ts';
import type { Plugin, PluginHost } from '../../worker/plugins.ts';
import { type InspectorOptions, toDetail } from './describe.ts';
import { Simulator } from './faults/simulator.ts';
import type { Action, Request } from './model.ts';
import { Reporter } from './reporter.ts';
import { Trace } from './trace.ts';

/**
 * Traces the owner and lets a viewer act on it: `startWorker({ plugins: { inspector: inspector() } })`.
 *
 *     owner <-> trace <-> faults <-> transport
 */
export function inspector(options: InspectorOptions = {}): Plugin {
  return (owner) => {
    const trace = new Trace(owner);
    const simulator = new Simulator(owner, trace);
    const reporter = new Reporter(owner, trace, simulator, options);
    const { leases } = simulator;

    return {
      wrapOpen: (open) => (host) => trace.open(host, (watched) => simulator.open(watched, open)),
      wrapUpload: (upload) => simulator.wrapUpload(upload),
      committed(changes) {
        trace.committed(changes);
        simulator.reveal();
      },
      call(message, tab) {
        const request = message as Request;
        const { viewer } = request;
        if (request.t === 'release') return leases.release(viewer);
        if (request.t === 'faults') leases.set(viewer, request.faults);
        leases.renew(viewer, tab, request.lingerMs);
        if (request.t === 'faults') return undefined;
        if (request.t === 'poll') return reporter.frame(request.after, viewer, tab);
        if (request.t !== 'details') return act(owner, trace, request);
        trace.journal.catchUp();
        const records = request.randomIds.flatMap((randomId) => trace.entries.records.get(randomId) ?? []);
        return records.map((record) => toDetail(record, options));
      },
    };
  };
}

/** Resolves once the change is stored. */
function act(owner: PluginHost, trace: Trace, action: Action): Promise<void> {
  const isOnline = owner.connection().state === 'online';
  if (action.t === 'reconnect') {
    owner.connect(true);
  } else if (action.t === 'fetch') {
    if (!isOnline) throw new TabpostError('offline', 'There is no connection to fetch it over.');
    if (!trace.hasDifferences) throw new TabpostError('no-differences', 'This transport has none.');
    for (const stream of owner.streams.keys()) if (stream === (action.stream ?? stream)) owner.fetch(stream);
  } else if (['retry', 'cancel', 'discard'].includes(action.t)) {
    for (const randomId of action.randomIds) owner.command(action.t, randomId);
    if (action.t === 'retry' && !isOnline) owner.connect();
  } else {
    throw new TabpostError('invalid-request', `The inspector has no request "${action.t}". Update tabpost.`);
  }
  return owner.flush();
}
