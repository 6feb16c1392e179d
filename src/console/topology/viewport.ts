// Zooms a picture inside a frame that scrolls. Scrolling is the browser's own, so the wheel, one finger, the arrow keys
// and the scroll bars all pan.
import type { Layout, PlacedNode, Point } from './layout.ts';

const MAX_SCALE = 2.5;
/** A picture opens no smaller than this, at which its text can still be read. */
const MIN_OPENING_SCALE = 0.8;
const SCROLL_BAR_WIDTH = 18;
const MAX_REMEMBERED_VIEWS = 50;

/** The point of the picture that is at the frame's centre. */
interface View extends Point {
  readonly scale: number;
}

/** Outlives the page, so that going back returns to the same place. */
const rememberedViews = new Map<string, View>();

export const centreOf = ({ x, y, width, height }: PlacedNode): Point => ({ x: x + width / 2, y: y + height / 2 });
export const distanceBetween = (a: Point, b: Point): number => Math.hypot(a.x - b.x, a.y - b.y);

export class Viewport {
  private scale = 1;
  private layout: Layout = { width: 1, height: 1, nodes: [], edges: [] };
  private subject: string | undefined;

  constructor(
    private readonly frame: HTMLElement,
    private readonly svg: SVGSVGElement,
    private readonly onScale: (scale: number) => void,
  ) {}

  /** A new `subject` opens where it was left, or else at `start`. A new layout of the same one keeps the view. */
  show(layout: Layout, subject: string, start: PlacedNode): void {
    const view = subject === this.subject ? this.viewAfterChange(layout) : rememberedViews.get(subject);
    [this.layout, this.subject] = [layout, subject];
    this.place(view ?? centreOf(start), this.frameCentre(), view?.scale ?? this.openingScale());
  }

  /** The point of the screen `around` stays where it is. */
  zoomBy(factor: number, around = this.frameCentre()): void {
    const minScale = Math.min(this.fittingScale(), 0.25);
    this.place(this.toPicture(around), around, Math.min(Math.max(this.scale * factor, minScale), MAX_SCALE));
  }

  zoomToActualSize(around?: Point): void {
    this.zoomBy(1 / this.scale, around);
  }

  fit(): void {
    this.zoomBy(Math.min(this.fittingScale(), 1) / this.scale);
  }

  panBy({ x, y }: Point): void {
    this.frame.scrollBy(-x, -y);
  }

  remember(): void {
    if (this.subject === undefined) return;
    rememberedViews.delete(this.subject);
    rememberedViews.set(this.subject, { ...this.toPicture(this.frameCentre()), scale: this.scale });
    for (const oldest of [...rememberedViews.keys()].slice(0, -MAX_REMEMBERED_VIEWS)) rememberedViews.delete(oldest);
  }

  /** Follows the box that is nearest to the centre, because boxes that come and go move the others. */
  private viewAfterChange({ nodes }: Layout): View {
    const centre = this.toPicture(this.frameCentre());
    const successors = new Map(nodes.map((node) => [node.id, node]));
    const [old] = this.layout.nodes
      .filter(({ id }) => successors.has(id))
      .sort((a, b) => distanceBetween(centreOf(a), centre) - distanceBetween(centreOf(b), centre));
    const moved = old && successors.get(old.id);
    const shift = moved ? { x: moved.x - old.x, y: moved.y - old.y } : { x: 0, y: 0 };
    return { x: centre.x + shift.x, y: centre.y + shift.y, scale: this.scale };
  }

  /** Puts a point of the picture at a point of the screen, as nearly as the frame can scroll. */
  private place(inPicture: Point, onScreen: Point, scale: number): void {
    this.scale = scale;
    this.svg.style.width = `${this.layout.width * scale}px`;
    this.svg.style.height = `${this.layout.height * scale}px`;
    const { left, top } = this.svg.getBoundingClientRect();
    const by = { x: onScreen.x - left - inPicture.x * scale, y: onScreen.y - top - inPicture.y * scale };
    // Scrolling by nothing would still stop a smooth scroll that is under way.
    if (Math.hypot(by.x, by.y) >= 0.5) this.panBy(by);
    this.onScale(scale);
    this.remember();
  }

  /** Fits the whole picture if it stays readable, or else its width. */
  private openingScale(): number {
    const scales = [this.fittingScale(), (this.frame.offsetWidth - SCROLL_BAR_WIDTH) / this.layout.width];
    return Math.min(scales.find((scale) => scale >= MIN_OPENING_SCALE) ?? MIN_OPENING_SCALE, 1);
  }

  /** Uses the frame's outer size, because a picture that fits has no scroll bars. */
  private fittingScale(): number {
    const { offsetWidth, offsetHeight } = this.frame;
    return Math.min((offsetWidth - 1) / this.layout.width, (offsetHeight - 1) / this.layout.height);
  }

  private frameCentre(): Point {
    const { left, top, width, height } = this.frame.getBoundingClientRect();
    return { x: left + width / 2, y: top + height / 2 };
  }

  private toPicture({ x, y }: Point): Point {
    const { left, top } = this.svg.getBoundingClientRect();
    return { x: (x - left) / this.scale, y: (y - top) / this.scale };
  }
}
