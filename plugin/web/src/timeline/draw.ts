import { type ScaleLinear, scaleLinear } from "d3-scale";
import {
  type Details,
  type EventId,
  endOf,
  isSameEvent,
  type Slice,
  type Span,
  type Track,
} from "../data/trace";
import { fillFor, ON_FILL, partFill, seriesColour } from "../ui/colours";
import { largest, micros, number } from "../ui/format";
import {
  LANE_PX,
  type Layout,
  laneTop,
  type PlacedRow,
  RULER_PX,
  rowAt,
  rowsBetween,
} from "./layout";

const CHARACTER_PX = 6.2;
const TICK_SPACING_PX = 130;
const REACH_PX = 3;
const MATCH_PX = 3;
const UNMATCHED = "#aeb5be";
const HATCH_PX = 8;

export interface Range {
  span: Span;
  /** The ids of the first and the last row; none for all rows. */
  rows: string[];
}

export interface Scene {
  layout: Layout;
  view: Span;
  width: number;
  height: number;
  /** Absent without a search. */
  matches?: Set<Slice>;
  isCritical: (slice: Slice) => boolean;
  /** Where small events are missing for good. */
  gaps: Span[];
  selected?: Details;
  range?: Range;
}

class Painter {
  private readonly x: ScaleLinear<number, number>;
  private readonly style: CSSStyleDeclaration;

  constructor(
    private readonly pen: CanvasRenderingContext2D,
    private readonly scene: Scene,
  ) {
    this.x = scaleLinear(scene.view, [0, scene.width]);
    this.style = getComputedStyle(pen.canvas);
    pen.font = `11px ${this.style.fontFamily}`;
    pen.textBaseline = "middle";
  }

  paint(): void {
    const { layout, selected, range, gaps } = this.scene;
    for (const row of layout.visible) this.row(row);
    if (selected) this.selection(selected);
    this.ruler();
    for (const gap of gaps) this.hatch(gap);
    if (range) this.range(range);
  }

  private fill(colour: string, top: number, height: number): void {
    this.pen.fillStyle = this.style.getPropertyValue(colour);
    this.pen.fillRect(0, top, this.scene.width, height);
  }

  private row(row: PlacedRow): void {
    this.fill(row.track ? "--card" : "--shade", row.top, row.height);
    this.fill("--line", row.top + row.height - 1, 1);
    if (row.track?.samples.length) this.counter(row, row.track);
    if (row.track) this.slices(row, row.track);
  }

  private slices(row: PlacedRow, track: Track): void {
    const { view, matches } = this.scene;
    const paintedTo: number[] = [];
    const found: Slice[] = [];
    for (const slice of track.slices) {
      if (slice.start > view[1]) break;
      if (endOf(slice) < view[0]) continue;
      const right = Math.max(this.x(slice.start) + 1, this.x(endOf(slice)));
      if (matches?.has(slice)) {
        found.push(slice);
      } else if (slice.lane < row.lanes && right >= (paintedTo[slice.lane] ?? 0) + 0.5) {
        paintedTo[slice.lane] = right;
        const fill = slice.part ? partFill(slice.part) : matches ? UNMATCHED : fillFor(slice.name);
        this.slice(row, slice, fill, 1);
      }
    }
    // Last, so that no neighbour covers them.
    const fill = this.style.getPropertyValue("--match");
    for (const slice of found) this.slice(row, slice, fill, MATCH_PX);
  }

  private slice(row: PlacedRow, slice: Slice, fill: string, narrowestPx: number): void {
    const { pen, x } = this;
    const left = Math.max(0, x(slice.start));
    const width = Math.max(narrowestPx, Math.min(this.scene.width, x(endOf(slice))) - left);
    const top = laneTop(row, slice.lane);
    pen.fillStyle = fill;
    pen.fillRect(left, top, width - (width > MATCH_PX ? 1 : 0), LANE_PX - 1);
    if (!slice.part && this.scene.isCritical(slice)) {
      pen.fillStyle = this.style.getPropertyValue("--critical");
      pen.fillRect(left, top + LANE_PX - 3, width, 3);
    }
    const room = Math.floor((width - 6) / CHARACTER_PX);
    if (room < 3) return;
    pen.fillStyle = ON_FILL;
    const label = slice.name.length > room ? `${slice.name.slice(0, room - 1)}…` : slice.name;
    pen.fillText(label, left + 3, top + LANE_PX / 2, width - 6);
  }

  private counter(row: PlacedRow, { samples }: Track): void {
    const { pen, x } = this;
    const most = largest(samples.map(([, value]) => value));
    const bottom = row.top + row.height - 2;
    pen.fillStyle = seriesColour(4);
    for (const [i, [time, value]] of samples.entries()) {
      const left = Math.max(-1, x(time));
      const right = Math.min(this.scene.width, x(samples[i + 1]?.[0] ?? time));
      const height = (Math.max(0, value) / (most || 1)) * (row.height - 6);
      if (right >= 0) pen.fillRect(left, bottom - height, Math.max(1, right - left), height);
    }
    pen.fillStyle = this.style.getPropertyValue("--text");
    pen.fillText(`max ${number(most)}`, 4, row.top + 9);
  }

  /** The top of an event's lane, unless its row is hidden. */
  private topOf(event: EventId): number | undefined {
    const row = this.scene.layout.rows.find(({ id }) => id === event.track);
    const slice = row?.track?.slices.find((each) => isSameEvent(each, event));
    return row && laneTop(row, slice?.lane ?? 0);
  }

  private selection({ event, links }: Details): void {
    const { pen, x } = this;
    const top = this.topOf(event);
    if (top === undefined) return;
    pen.strokeStyle = pen.fillStyle = this.style.getPropertyValue("--text");
    pen.lineWidth = 2;
    const left = Math.max(-2, x(event.start));
    const right = Math.min(this.scene.width + 2, x(endOf(event)));
    if (right >= left) pen.strokeRect(left, top, Math.max(2, right - left), LANE_PX - 1);
    pen.lineWidth = 1.25;
    for (const link of links) {
      const linkTop = this.topOf(link);
      if (linkTop === undefined) continue;
      const here = [x(event.start), top + LANE_PX / 2] as const;
      const there = [x(link.start), linkTop + LANE_PX / 2] as const;
      if (link.direction === "out") this.arrow(...here, ...there);
      else this.arrow(...there, ...here);
    }
  }

  private arrow(fromX: number, fromY: number, toX: number, toY: number): void {
    const { pen } = this;
    const bend = 40;
    pen.beginPath();
    pen.moveTo(fromX, fromY);
    pen.bezierCurveTo(fromX + bend, fromY, toX - bend, toY, toX - 6, toY);
    pen.stroke();
    pen.beginPath();
    pen.moveTo(toX, toY);
    pen.lineTo(toX - 8, toY - 4);
    pen.lineTo(toX - 8, toY + 4);
    pen.fill();
  }

  private ruler(): void {
    const { pen } = this;
    this.fill("--card", 0, RULER_PX);
    this.fill("--line", RULER_PX - 1, 1);
    const inMs = scaleLinear(
      this.scene.view.map((us) => us / 1000),
      [0, this.scene.width],
    );
    const count = this.scene.width / TICK_SPACING_PX;
    const format = inMs.tickFormat(count, ",f");
    pen.fillStyle = this.style.getPropertyValue("--faint");
    for (const tick of inMs.ticks(count)) {
      pen.fillRect(Math.round(inMs(tick)), 8, 1, RULER_PX - 8);
      pen.fillText(`${format(tick)} ms`, inMs(tick) + 4, RULER_PX / 2);
    }
  }

  /** Marks a stretch along the bottom of the ruler. */
  private hatch([start, end]: Span): void {
    const { pen, x } = this;
    const right = Math.min(this.scene.width, x(end));
    pen.fillStyle = this.style.getPropertyValue("--warning");
    for (let left = Math.max(0, x(start)); left < right; left += HATCH_PX) {
      pen.fillRect(left, RULER_PX - 4, Math.min(HATCH_PX / 2, right - left), 3);
    }
  }

  private range({ span: [start, end], rows }: Range): void {
    const { pen, x } = this;
    const chosen = rowsBetween(this.scene.layout, rows);
    const top = Math.max(RULER_PX, chosen[0]?.top ?? 0);
    const bottom = Math.max(top, (chosen.at(-1)?.top ?? 0) + (chosen.at(-1)?.height ?? 0));
    const [left, right] = [Math.max(0, x(start)), Math.min(this.scene.width, x(end))];
    if (right < left) return;
    pen.fillStyle = this.style.getPropertyValue("--accent");
    pen.globalAlpha = 0.15;
    pen.fillRect(left, top, right - left, bottom - top);
    pen.globalAlpha = 1;
    pen.fillRect(left, 0, right - left, RULER_PX - 1);
    pen.fillStyle = this.style.getPropertyValue("--card");
    pen.textAlign = "center";
    if (right - left > 50) pen.fillText(micros(end - start), (left + right) / 2, RULER_PX / 2);
  }
}

export function draw(canvas: HTMLCanvasElement, scene: Scene): void {
  canvas.width = scene.width * devicePixelRatio;
  canvas.height = scene.height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  if (!pen) return;
  pen.scale(devicePixelRatio, devicePixelRatio);
  new Painter(pen, scene).paint();
}

/** The slice at a point, or a thin one beside it. */
export function sliceAt({ layout, view, width }: Scene, x: number, y: number): Slice | undefined {
  const row = rowAt(layout, y);
  if (!row?.track) return undefined;
  const lane = Math.min(row.lanes - 1, Math.max(0, Math.floor((y - laneTop(row, 0)) / LANE_PX)));
  const perPixel = (view[1] - view[0]) / width;
  const time = view[0] + x * perPixel;
  const within = (reach: number) =>
    row.track?.slices.find(
      (slice) => slice.lane === lane && slice.start - reach <= time && time <= endOf(slice) + reach,
    );
  return within(0) ?? within(REACH_PX * perPixel);
}
