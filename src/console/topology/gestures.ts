// Adds to the frame's own scrolling: dragging with the mouse, and zooming with the wheel, two fingers or keys.
import type { Point } from './layout.ts';
import { distanceBetween, type Viewport } from './viewport.ts';

export const ZOOM_STEP = 1.4;
/** A press that moves further than this is a drag, and not a click. */
const CLICK_SLACK = 4;
const WHEEL_UNITS_PER_STEP = 40;

const KEYS: Record<string, (viewport: Viewport) => void> = {
  '+': (viewport) => viewport.zoomBy(ZOOM_STEP),
  '=': (viewport) => viewport.zoomBy(ZOOM_STEP),
  '-': (viewport) => viewport.zoomBy(1 / ZOOM_STEP),
  '0': (viewport) => viewport.fit(),
  '1': (viewport) => viewport.zoomToActualSize(),
};

const pointOf = ({ clientX, clientY }: MouseEvent | Touch): Point => ({ x: clientX, y: clientY });
const stepBetween = (from: Point, to: Point): Point => ({ x: to.x - from.x, y: to.y - from.y });

/** The listeners are all on the frame, and go when it does. */
export function listenForGestures(frame: HTMLElement, viewport: Viewport): void {
  frame.addEventListener('scroll', () => viewport.remember());
  frame.addEventListener('keydown', (event) => {
    const action = KEYS[event.key];
    if (!action || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action(viewport);
  });
  frame.addEventListener('dblclick', (event) => viewport.zoomToActualSize(pointOf(event)));
  // A pinch on a trackpad also arrives as the wheel with Ctrl.
  frame.addEventListener('wheel', (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const steps = Math.min(Math.max(-event.deltaY / WHEEL_UNITS_PER_STEP, -1), 1);
    viewport.zoomBy(ZOOM_STEP ** steps, pointOf(event));
  });
  listenForDrags(frame, viewport);
  listenForPinches(frame, viewport);
}

function listenForDrags(frame: HTMLElement, viewport: Viewport): void {
  let last: Point | undefined;
  frame.addEventListener('dragstart', (event) => event.preventDefault());
  frame.addEventListener('pointerdown', (event) => {
    const isOnScrollBar =
      event.target === frame && (event.offsetX >= frame.clientWidth || event.offsetY >= frame.clientHeight);
    last = event.pointerType === 'mouse' && !isOnScrollBar ? pointOf(event) : undefined;
  });
  frame.addEventListener('pointermove', (event) => {
    if (event.buttons !== 1) last = undefined;
    if (!last) return;
    if (!frame.hasPointerCapture(event.pointerId) && distanceBetween(last, pointOf(event)) < CLICK_SLACK) return;
    // The frame then gets the click that ends the drag, in place of the box where it began.
    frame.setPointerCapture(event.pointerId);
    viewport.panBy(stepBetween(last, pointOf(event)));
    last = pointOf(event);
  });
}

function listenForPinches(frame: HTMLElement, viewport: Viewport): void {
  let last: ReturnType<typeof pinchOf>;
  const follow = (event: TouchEvent): void => {
    const pinch = pinchOf(event);
    if (pinch && event.cancelable) event.preventDefault();
    if (pinch && last && event.type === 'touchmove') {
      viewport.zoomBy(pinch.spread / last.spread, last.centre);
      viewport.panBy(stepBetween(last.centre, pinch.centre));
    }
    last = pinch;
  };
  for (const type of ['touchstart', 'touchmove'] as const) frame.addEventListener(type, follow, { passive: false });
}

function pinchOf({ touches }: TouchEvent): { centre: Point; spread: number } | undefined {
  const [one, other] = [...touches].map(pointOf);
  if (!one || !other) return undefined;
  const centre = { x: (one.x + other.x) / 2, y: (one.y + other.y) / 2 };
  return { centre, spread: Math.max(distanceBetween(one, other), 1) };
}
