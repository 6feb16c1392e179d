// What `leveret ctl` can do to a node beyond RabbitMQ's HTTP API. On RabbitMQ these need the Erlang cookie, so here they
// need the broker's token, and no user's login will do.
import type { Context, Hono } from 'hono';
import getRawBody from 'raw-body';
import * as v from 'valibot';
import { OPERATOR } from '../auth/user.ts';
import { bytesOf } from '../core/broker/gauges.ts';
import { checked, parseJson } from '../core/definitions/json.ts';
import { LOG_LEVELS } from '../runtime/logger.ts';
import { errorText } from '../runtime/startup-error.ts';
import type { Environment } from './api-request.ts';
import { mayBeInForce } from './audit.ts';
import type { ManagementContext } from './context.ts';
import { badRequest, found, HttpError, notAuthorised } from './errors.ts';
import { logIn } from './login.ts';
import type { NodeControls } from './node-controls.ts';

const MAX_BODY_BYTES = 1024;

const watermark = v.union(
  [
    v.strictObject({ bytes: v.pipe(v.number(), v.safeInteger(), v.minValue(0)) }),
    v.strictObject({ share: v.pipe(v.number(), v.finite(), v.minValue(0)) }),
  ],
  'must give bytes or a share',
);

const quietLevel = v.object({ level: v.picklist(LOG_LEVELS.slice(LOG_LEVELS.indexOf('warn'))) });

type Action = (body: unknown) => unknown;

function actionsOf({ broker }: ManagementContext, controls: NodeControls): Map<string, Action> {
  return new Map<string, Action>([
    ['stop-app', () => controls.stopApp()],
    ['start-app', () => controls.startApp()],
    ['reset', () => controls.reset()],
    ['suspend-listeners', () => controls.suspendListeners()],
    ['resume-listeners', () => controls.resumeListeners()],
    ['shut-down', () => controls.shutDown()],
    ['log-level', (body) => controls.setLogLevel(checked(v.object({ level: v.picklist(LOG_LEVELS) }), body).level)],
    ['memory-watermark', (body) => broker.setMemoryWatermark(checked(watermark, body))],
    ['disk-free-limit', (body) => broker.setMinFreeDisk(bytesOf(checked(watermark, body)))],
    ['disk-monitoring', (body) => broker.watchDisk(checked(v.object({ enabled: v.boolean() }), body).enabled)],
  ]);
}

/** Call it before the API's routes are added, which it closes while the application is stopped. */
export function serveNodeControls(app: Hono<Environment>, context: ManagementContext): void {
  const { broker, nodeControls: controls } = context;
  if (!controls) return;
  const actions = actionsOf(context, controls);

  app.post('/api/node-controls/:action', async (hono: Context<Environment>) => {
    const { incoming } = hono.env;
    if ((await logIn(context, incoming))() !== OPERATOR) {
      throw notAuthorised("No user may do this. Run the command on the broker's machine, with no login in its URL");
    }
    const action = hono.req.param('action') ?? '';
    const run = found(actions.get(action));
    const text = await getRawBody(incoming, { limit: MAX_BODY_BYTES, encoding: true }).catch((error) => {
      throw badRequest(errorText(error));
    });
    const body = parseJson(text || '{}');
    const fields = { action, body, peer: incoming.socket.remoteAddress };
    const log = (more = {}): void => broker.logger.info({ ...fields, ...more }, 'Node changed by its operator');
    // If the new level would hide this line, the line is logged first.
    const hidesLine = action === 'log-level' && v.is(quietLevel, body);
    if (hidesLine) log();
    try {
      await run(body);
    } catch (error) {
      if (mayBeInForce(error)) log({ outcome: 'unknown' });
      throw error;
    }
    if (!hidesLine) log();
    return hono.json({ pid: process.pid });
  });

  app.use('/api/*', (_, next) => {
    checkAppRunning(context);
    return next();
  });
}

export function checkAppRunning({ nodeControls }: ManagementContext): void {
  if (!nodeControls?.isAppStopped) return;
  throw new HttpError(503, 'app_stopped', "The application is stopped. Start it with 'rabbitmqctl start_app'");
}
