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
import { fillFor, ON_FILL, seriesColour } from "../ui/colours";
import { largest, micros, number } from "../ui/format";
import { LANE_PX, type Layout, laneTop, type PlacedRow, RULER_PX, rowAt } from "./layout";

const CHARACTER_PX = 6.2;
const TICK_SPACING_PX = 130;
const REACH_PX = 3;

export interface Scene {
  layout: Layout;
  view: Span;
  width: number;
  height: number;
  search: string;
  selected?: Details;
  range?: Span;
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
    const { layout, height, selected, range } = this.scene;
    for (const row of layout.rows) {
      if (row.top < height && row.top + row.height > 0) this.row(row);
    }
    if (selected) this.selection(selected);
    this.ruler();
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
    const { pen, x } = this;
    const { view, width } = this.scene;
    const search = this.scene.search.toLowerCase();
    const paintedTo: number[] = [];
    for (const slice of track.slices) {
      if (slice.start > view[1]) break;
      if (endOf(slice) < view[0] || slice.lane >= row.lanes) continue;
      const left = Math.max(0, x(slice.start));
      const right = Math.max(left + 1, Math.min(width, x(endOf(slice))));
      const isMatch = search !== "" && slice.name.toLowerCase().includes(search);
      if (!isMatch && right < (paintedTo[slice.lane] ?? 0) + 0.5) continue;
      paintedTo[slice.lane] = right;
      const top = laneTop(row, slice.lane);
      pen.fillStyle = search === "" || isMatch ? fillFor(slice.name) : "#aeb5be";
      pen.fillRect(left, top, right - left - (right - left > 3 ? 1 : 0), LANE_PX - 1);
      const room = Math.floor((right - left - 6) / CHARACTER_PX);
      if (room < 3) continue;
      pen.fillStyle = ON_FILL;
      const label = slice.name.length > room ? `${slice.name.slice(0, room - 1)}…` : slice.name;
      pen.fillText(label, left + 3, top + LANE_PX / 2, right - left - 6);
    }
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

  private range([start, end]: Span): void {
    const { pen, x } = this;
    const [left, right] = [Math.max(0, x(start)), Math.min(this.scene.width, x(end))];
    if (right < left) return;
    pen.fillStyle = this.style.getPropertyValue("--accent");
    pen.globalAlpha = 0.15;
    pen.fillRect(left, 0, right - left, this.scene.height);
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
