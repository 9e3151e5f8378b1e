import { TabpostError } from '../../protocol/errors.ts';
import { now } from '../../worker/clock.ts';
import type { Plugin } from '../../worker/options.ts';
import type { Owner } from '../../worker/owner.ts';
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
    const reporter = new Reporter(owner, trace, simulator.leases, options);
    const { leases } = simulator;

    return {
      wrapOpen: (open) => (host) => trace.open(host, (watched) => simulator.open(watched, open)),
      wrapUpload: (upload) => simulator.wrapUpload(upload),
      committed(changes) {
        trace.committed(changes);
        simulator.committed();
      },
      call(message, tab) {
        const request = message as Request;
        const { viewer } = request;
        if (request.t === 'release') return leases.release(viewer);
        if (request.t === 'faults') leases.set(viewer, request.faults);
        leases.renew(viewer, tab, request.lingerMs);
        if (request.t === 'faults') return undefined;
        if (request.t === 'poll') return reporter.frame(request.after, viewer, tab);
        if (request.t !== 'details') return act(owner, request);
        trace.journal.catchUp();
        const records = request.randomIds.flatMap((randomId) => trace.entries.records.get(randomId) ?? []);
        return records.map((record) => toDetail(record, options));
      },
    };
  };
}

/** Resolves once the change is stored. */
function act(owner: Owner, action: Action): Promise<void> {
  const { outbox, streams } = owner;
  const { connection } = owner.backend;
  if (action.t === 'reconnect') {
    connection.close();
    connection.nudge();
  } else if (action.t === 'fetch') {
    if (!connection.link) throw new TabpostError('offline', 'There is no connection to fetch it over.');
    if (!connection.link.difference) throw new TabpostError('no-differences', 'This transport has none.');
    for (const stream of streams.all.keys()) {
      if (stream === (action.stream ?? stream)) streams.demand(stream, now(), 'manual');
    }
  } else if (['retry', 'cancel', 'discard'].includes(action.t)) {
    for (const randomId of action.randomIds) {
      const entry = outbox.entries.get(randomId);
      if (entry) outbox[action.t](entry, now());
    }
    if (action.t === 'retry' && !connection.link) connection.nudge();
  } else {
    throw new TabpostError('invalid-request', `The inspector has no request "${action.t}". Update tabpost.`);
  }
  return owner.read(() => undefined);
}
